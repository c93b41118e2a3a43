"""The /mood picture: how pleasant a user's emotions were over time, and which were read most."""

import io
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta, tzinfo
from statistics import fmean
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from emotone.engine import NEUTRAL

Points = Sequence[tuple[float, str]]
"""The time and emotion of each message, oldest first."""


class _Period(NamedTuple):
    """The time that one dot stands for."""

    name: str
    length: timedelta
    label: str


_PERIODS = (
    _Period("week", timedelta(weeks=1), "%d %b %Y"),
    _Period("day", timedelta(days=1), "%a %d %b"),
    _Period("hour", timedelta(hours=1), "%a %H:%M"),
    _Period("minute", timedelta(minutes=1), "%d %b %H:%M"),
)
_MOST_DOTS = 72
_A_MONDAY = datetime(2001, 1, 1)

_PLEASANT = "anticipating caring confident content excited faithful grateful hopeful impressed joyful prepared proud"
_MIXED = f"{NEUTRAL} nostalgic sentimental surprised"
_TONES = {**dict.fromkeys(f"{_PLEASANT} trusting".split(), 1), **dict.fromkeys(_MIXED.split(), 0)}
_TONE_NAMES = {1: "pleasant", 0: "mixed", -1: "painful"}
_FEWEST_FOR_A_TREND = 6
_LEAST_CHANGE = 0.4

_COLOURS = {1: "#e08a00", 0: "#7d8793", -1: "#3467c4"}
_TINTS = {1: "#fff6e6", 0: "#f6f7f8", -1: "#edf2fc"}
_INK, _FAINT, _RULE = "#20242a", "#69727d", "#dde1e6"
# Drawn at twice the size and scaled down, since Pillow does not smooth its lines.
_WIDTH, _LEFT, _RIGHT, _TOP, _BAND, _INSET = 1800, 320, 1740, 220, 170, 90
_BOTTOM = _TOP + 3 * _BAND
_BARS, _BAR_ROW, _BARS_TOP = 5, 62, _BOTTOM + 220
_MOST_TICKS = 6


def summarise(points: Points) -> str:
    """The chart in words, for those who cannot see it."""
    top = ", ".join(f"{emotion} ({count})" for emotion, count in _commonest(points, 3))
    return f"{_trend(points)} The emotions I read most: {top}. These are a model's guesses, not a diagnosis."


def draw_mood_chart(points: Points, zone: tzinfo) -> bytes:
    period, tones = tones_by_period(points, zone)
    commonest = _commonest(points, _BARS)
    image = Image.new("RGB", (_WIDTH, _BARS_TOP + _BAR_ROW * len(commonest) + 20), "white")
    draw = ImageDraw.Draw(image)
    draw.text((60, 50), "Your mood over time", _INK, ImageFont.load_default(60))
    legend = f"A dot for each {period.name} in which you wrote. Time zone: {str(zone).replace('_', ' ')}."
    draw.text((60, 130), legend, _FAINT, ImageFont.load_default(36))
    _draw_axes(draw, period, min(tones), max(tones))
    _draw_trend(draw, tones)
    _draw_bars(draw, commonest)
    png = io.BytesIO()
    image.reduce(2).save(png, "PNG")
    return png.getvalue()


def tones_by_period(points: Points, zone: tzinfo) -> tuple[_Period, dict[int, list[int]]]:
    """The shortest period that gives few enough dots, and the messages' tones by the number of their period."""
    times = [datetime.fromtimestamp(at, zone).replace(tzinfo=None) for at, _ in points]
    span = max(times) - min(times)
    period = next((each for each in reversed(_PERIODS) if span <= each.length * _MOST_DOTS), _PERIODS[0])
    tones = defaultdict(list)
    for time, (_, emotion) in zip(times, points, strict=True):
        tones[(time - _A_MONDAY) // period.length].append(_tone(emotion))
    return period, tones


def _commonest(points: Points, most: int) -> list[tuple[str, int]]:
    """Of emotions that were read equally often, the more recent comes first."""
    return Counter(emotion for _, emotion in reversed(points)).most_common(most)


def _tone(emotion: str) -> int:
    return _TONES.get(emotion, -1)


def _trend(points: Points) -> str:
    if len(points) < _FEWEST_FOR_A_TREND:
        return "It's too early to see a trend."
    tones, half = [_tone(emotion) for _, emotion in points], len(points) // 2
    change = fmean(tones[half:]) - fmean(tones[:half])
    if abs(change) < _LEAST_CHANGE:
        return "Lately you've sounded much as you did before."
    return f"Lately you've sounded {'brighter' if change > 0 else 'lower'} than before."


def _x(number: float, first: int, last: int) -> float:
    share = (number - first) / (last - first) if last > first else 0.5
    return _LEFT + _INSET + share * (_RIGHT - _LEFT - 2 * _INSET)


def _y(tone: float) -> float:
    return _TOP + (1.5 - tone) * _BAND


def _draw_axes(draw: ImageDraw.ImageDraw, period: _Period, first: int, last: int) -> None:
    for tone, name in _TONE_NAMES.items():
        draw.rectangle((_LEFT, _y(tone + 0.5), _RIGHT, _y(tone - 0.5)), _TINTS[tone])
        draw.text((_LEFT - 30, _y(tone)), name, _COLOURS[tone], ImageFont.load_default(38), anchor="rm")
    for number in range(last, first - 1, -((last - first) // _MOST_TICKS + 1)):
        x, label = _x(number, first, last), (_A_MONDAY + period.length * number).strftime(period.label)
        draw.line((x, _TOP, x, _BOTTOM), _RULE, 2)
        draw.text((x, _BOTTOM + 50), label, _FAINT, ImageFont.load_default(32), anchor="ms")


def _draw_trend(draw: ImageDraw.ImageDraw, tones: dict[int, list[int]]) -> None:
    """A dot is its period's mean. At each dot the line is a mean of them all, in which the nearest count most."""
    first, last = min(tones), max(tones)
    means = {number: fmean(each) for number, each in sorted(tones.items())}
    along = np.array(list(means))
    weights = np.exp(-0.5 * ((along[:, None] - along) / max(0.5, (last - first) / 10)) ** 2)
    line = weights @ list(means.values()) / weights.sum(axis=1)
    draw.line([(_x(at, first, last), _y(tone)) for at, tone in zip(along, line, strict=True)], _INK, 7, "curve")
    for number, mean in means.items():
        x, y = _x(number, first, last), _y(mean)
        draw.ellipse((x - 16, y - 16, x + 16, y + 16), _COLOURS[round(mean)], "white", 3)


def _draw_bars(draw: ImageDraw.ImageDraw, commonest: list[tuple[str, int]]) -> None:
    font = ImageFont.load_default(36)
    draw.text((60, _BARS_TOP - 100), "Read most often", _INK, ImageFont.load_default(44))
    for row, (emotion, count) in enumerate(commonest):
        y, end = _BARS_TOP + _BAR_ROW * row, _LEFT + (_RIGHT - _LEFT - 120) * count / commonest[0][1]
        draw.text((_LEFT - 30, y), emotion, _INK, font, anchor="rm")
        draw.rectangle((_LEFT, y - 18, end, y + 18), _COLOURS[_tone(emotion)])
        draw.text((end + 20, y), f"{count:,}", _FAINT, font, anchor="lm")
