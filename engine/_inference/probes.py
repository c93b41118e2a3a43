"""Linear heads that read a message from the generator's hidden state.

The generator knows far more of the world than the reader does, and it has to read the message anyway.
"""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from emotone.engine._inference.reader import Reading
from emotone.engine._inference.reader_input import HEADS
from emotone.engine._inference.sampling import Floats, log_softmax

PROBES_FILE = "probes.safetensors"
PROBE_TENSORS = {head: (f"probes.{head}.weight", f"probes.{head}.bias") for head in ("emotion", "next_emotion", "news")}
"""Their names in a run's weights, and in a bundle's file."""
PROBE_NAMES = [name for names in PROBE_TENSORS.values() for name in names]


class Probes:
    def __init__(self, path: Path) -> None:
        self._tensors = load_file(path)

    def read(self, state: Floats) -> Reading:
        """`state` is that of the prompt's last token."""
        reading = {}
        for head, (weight, bias) in PROBE_TENSORS.items():
            odds = np.exp(log_softmax(self._tensors[weight] @ state + self._tensors[bias]))
            reading[head] = dict(zip(HEADS[head], odds.tolist(), strict=True))
        return reading
