"""The confusion plot."""

from collections.abc import Mapping
from io import BytesIO

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

_KINDRED = (
    "angry furious annoyed disgusted",
    "afraid terrified anxious apprehensive",
    "sad devastated disappointed lonely",
    "guilty ashamed embarrassed jealous",
    "nostalgic sentimental caring faithful trusting",
    "confident prepared hopeful anticipating",
    "excited joyful content grateful proud impressed surprised",
)
ORDER = " ".join(_KINDRED).split()
"""Kindred emotions side by side, so that a near miss lies near the diagonal."""


def confusion_png(confusion: Mapping[str, Mapping[str, int]]) -> bytes:
    counts = np.array([[confusion[target][read] for read in ORDER] for target in ORDER])
    figure = Figure(figsize=(9, 8), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(counts / counts.sum(1, keepdims=True), cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(ORDER)), ORDER, rotation=90)
    axes.set_yticks(range(len(ORDER)), ORDER)
    axes.set(xlabel="What the judge read", ylabel="The target", title=f"Steering as served: {counts.sum()} replies")
    axes.axline((0, 0), slope=1, color="darkorange", linewidth=0.6)
    for edge in np.cumsum([len(group.split()) for group in _KINDRED[:-1]]) - 0.5:
        axes.axhline(edge, color="silver", linewidth=0.5)
        axes.axvline(edge, color="silver", linewidth=0.5)
    figure.colorbar(image, shrink=0.6, format=PercentFormatter(1), label="Share of the target's replies")
    png = BytesIO()
    figure.savefig(png, format="png", dpi=100)
    return png.getvalue()
