"""The /mood picture: a row for each emotion, and a dot for each message."""

import io
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from PIL import Image, ImageDraw, ImageFont

from emotone.engine import NEUTRAL

Points = Sequence[tuple[float, str]]

_PLEASANT = "anticipating caring confident content excited faithful grateful hopeful impressed joyful prepared proud"
_MIXED = f"{NEUTRAL} nostalgic sentimental surprised"
_OTHER = "all others"
_TONES = {**dict.fromkeys(f"{_PLEASANT} trusting".split(), 0), **dict.fromkeys(_MIXED.split(), 1), _OTHER: 3}
_PAINFUL = 2
_COLOURS = ("#e08a00", "#7d8793", "#3467c4", "#b4bac2")
_INK, _FAINT, _RULE = "#20242a", "#69727d", "#e4e7eb"

_MAX_ROWS = 10
# Drawn at twice the size and scaled down, since Pillow does not smooth circles.
_WIDTH, _LEFT, _RIGHT, _TOP, _ROW, _BOTTOM, _DOT = 1800, 340, 1620, 220, 84, 120, 15
_TICKS = 4
_MIN_SPAN_SECONDS = 600


def summarise(points: Points) -> str:
    """The chart in words, for those who cannot see it."""
    top = ", ".join(f"{emotion} ({count})" for emotion, count in Counter(e for _, e in points).most_common(3))
    return f"The emotions I read most in your messages: {top}. These are a model's guesses, not a diagnosis."


def draw_mood_chart(points: Points) -> bytes:
    shown = dict(Counter(emotion for _, emotion in points).most_common(_MAX_ROWS))
    times: dict[str, list[float]] = {}
    for at, emotion in points:
        times.setdefault(emotion if emotion in shown else _OTHER, []).append(at)
    rows = sorted(times, key=lambda emotion: (_TONES.get(emotion, _PAINFUL), -len(times[emotion])))
    end = max(at for at, _ in points)
    span = max(end - min(at for at, _ in points), _MIN_SPAN_SECONDS)

    image = Image.new("RGB", (_WIDTH, _TOP + _ROW * len(rows) + _BOTTOM), "white")
    draw = ImageDraw.Draw(image)
    font = ImageFont.load_default(36)
    draw.text((60, 50), "Your emotions over time", _INK, ImageFont.load_default(60))
    draw.text((60, 130), "One dot for each message. Times are in UTC.", _FAINT, font)
    _draw_time_axis(draw, end - span, span, _TOP + _ROW * len(rows))
    for index, emotion in enumerate(rows):
        y, colour = _TOP + _ROW * index + _ROW // 2, _COLOURS[_TONES.get(emotion, _PAINFUL)]
        draw.line((_LEFT, y, _RIGHT, y), _RULE, 3)
        draw.text((_LEFT - 45, y), emotion, _INK, font, anchor="rm")
        draw.text((_WIDTH - 50, y), str(len(times[emotion])), _FAINT, font, anchor="rm")
        for x in sorted({round(_RIGHT - (end - at) / span * (_RIGHT - _LEFT)) for at in times[emotion]}):
            draw.ellipse((x - _DOT, y - _DOT, x + _DOT, y + _DOT), colour)
    png = io.BytesIO()
    image.reduce(2).save(png, "PNG")
    return png.getvalue()


def _draw_time_axis(draw: ImageDraw.ImageDraw, start: float, span: float, bottom: int) -> None:
    form = "%d %b" if span >= _TICKS * 86_400 else "%d %b %H:%M"
    for tick in range(_TICKS + 1):
        x = _LEFT + (_RIGHT - _LEFT) * tick // _TICKS
        label = datetime.fromtimestamp(start + span * tick / _TICKS, UTC).strftime(form)
        draw.line((x, _TOP, x, bottom), _RULE, 2)
        draw.text((x, bottom + 25), label, _FAINT, ImageFont.load_default(32), anchor="mt")
