"""Figures with their 95% confidence intervals."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np
from pydantic import BaseModel
from scipy.special import stdtrit  # type: ignore[import-untyped]

Item = TypeVar("Item")

_Z = 1.96
_JACKKNIFE_GROUPS = 20


class Estimate(BaseModel):
    value: float
    low: float | None
    high: float | None
    """Both are unset where one observation is all there is."""
    n: int


Row = dict[str, Estimate | None]
"""A figure for each measure, or None where there was nothing to measure."""
Table = dict[str, Row]


def share(hits: Iterable[object], groups: Iterable[Hashable] | None = None) -> Estimate | None:
    """The share of true values, with Wilson's interval, which still has a width when there are no hits.

    Hits in one group, such as the replies to one message, tend to agree. They count for as few as they are worth.
    """
    values = [bool(hit) for hit in hits]
    if not values:
        return None
    mean = sum(values) / len(values)
    worth = len(values) / (1 if groups is None else _design_effect(values, groups))
    centre = mean + _Z**2 / (2 * worth)
    spread = _Z * math.sqrt(mean * (1 - mean) / worth + (_Z / (2 * worth)) ** 2)
    low, high = np.clip(np.array([centre - spread, centre + spread]) / (1 + _Z**2 / worth), [0, mean], [mean, 1])
    return Estimate(value=mean, low=low, high=high, n=len(values))


def _design_effect(values: Sequence[bool], groups: Iterable[Hashable]) -> float:
    """How many times larger the variance is than that of independent values."""
    mean = sum(values) / len(values)
    residuals: dict[Hashable, float] = defaultdict(float)
    for value, group in zip(values, groups, strict=True):
        residuals[group] += value - mean
    independent = len(values) * mean * (1 - mean)
    return max(1, sum(residual**2 for residual in residuals.values()) / independent) if independent else 1


def jackknife(
    statistic: Callable[[Sequence[Item]], float], items: Sequence[Item], most: float = math.inf, least: float = 0
) -> Estimate:
    """A statistic that lies between those bounds. A bootstrap would repeat replies, and so understate diversity."""
    value, groups = statistic(items), min(len(items), _JACKKNIFE_GROUPS)
    if groups < 2:
        return Estimate(value=value, low=None, high=None, n=len(items))
    without = [statistic([item for n, item in enumerate(items) if n % groups != group]) for group in range(groups)]
    student_t = stdtrit(groups - 1, 0.975)
    spread = student_t * math.sqrt((groups - 1) * np.var(without))
    return Estimate(value=value, low=max(least, value - spread), high=min(most, value + spread), n=len(items))


def difference(statistic: Callable[[Sequence[Item]], float], ours: Sequence[Item], theirs: Sequence[Item]) -> Estimate:
    """Between two systems on the same cases. Pairing them leaves out how much the cases differ from one another."""

    def gap(pairs: Sequence[tuple[Item, Item]]) -> float:
        return statistic([one for one, _ in pairs]) - statistic([other for _, other in pairs])

    return jackknife(gap, list(zip(ours, theirs, strict=True)), least=-math.inf)
