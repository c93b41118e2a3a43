"""A user's export as a page for people to read. A key that it does not know is shown too, under its own name."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, tzinfo
from typing import Any

_INDENT = "    "
_NAMES = {
    "at": "When",
    "message": "You",
    "reply": "Emotone",
    "user_emotion": "You sounded",
    "reply_emotion": "Emotone sounded",
    "act": "Kind of message",
    "target": "Emotion asked for",
    "chooser": "Emotion chosen by",
    "fallback": "A ready-made reply",
    "rejected": "Replies that you had redone",
    "events": "Message ids",
    "known_words": "Words that Emotone's graph knew",
    "care": "Your words were not kept, only that marker. Kind of care",
    "had_quotation": "It came with someone else's words, which were not kept",
    "sources": "Looked up in",
}
_WORD_LISTS = ("events", "known_words")
_VALUES = {
    "act": {"inform": "a statement", "question": "a question", "directive": "a request", "commissive": "an offer"},
    "chooser": {"message": "you, for this message", "user": "you", "admin": "the admins", "model": "Emotone"},
}


def transcript(export: Mapping[str, Any], zone: tzinfo) -> str:
    about_the_user = {key: value for key, value in export.items() if key != "conversations"}
    lines = ["What Emotone keeps about you", f"Times are in {zone}.", "", *_fields(about_the_user, zone)]
    for conversation in export["conversations"]:
        title = "In a server or group" if conversation["server"] else "In a direct chat"
        lines += ["", "", title, "=" * len(title)]
        lines += _fields({key: value for key, value in conversation.items() if key != "exchanges"}, zone)
        for exchange in conversation["exchanges"]:
            said = {key: exchange.get(key) for key in ("message", "reply")}
            details = {key: value for key, value in exchange.items() if value and key not in ("at", *said)}
            if not exchange.get("reply_emotion"):  # A fixed answer has no emotion, so nobody chose one.
                details.pop("chooser", None)
            lines += ["", _time(exchange["at"], zone), *_fields(said, zone)]
            lines += (f"  | {line}" for line in _fields(details, zone))
    return "\n".join(lines) + "\n"


def _fields(record: Mapping[str, Any], zone: tzinfo) -> Iterator[str]:
    for key, value in record.items():
        name = _NAMES.get(key) or key.replace("_", " ").capitalize()
        lines = list(_lines(key, value, zone))
        if not lines:
            continue
        if isinstance(value, dict | list) and (lines[1:] or lines[0].startswith("- ")):
            yield from (f"{name}:", *_indented(lines))
        else:
            yield from (f"{name}: {lines[0]}", *_indented(lines[1:]))


def _lines(key: str, value: object, zone: tzinfo) -> Iterator[str]:
    match value:
        case None:
            return
        case bool():
            yield "yes" if value else "no"
        case {"emotions": list(emotions), "intensity": intensity}:
            yield f"{'+'.join(emotions)} (intensity {intensity} of 5)"
        case dict():
            yield from _fields(value, zone)
        case list() if key in _WORD_LISTS and value:
            yield ", ".join(value)
        case list() | tuple():
            for item in value:
                lines = _lines(key, item, zone)
                yield from (("  " if number else "- ") + line for number, line in enumerate(lines))
        case str() if key == "at" or key.endswith("_at"):
            yield _time(value, zone)
        case _:
            yield from _VALUES.get(key, {}).get(str(value), str(value)).splitlines()


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (_INDENT + line for line in lines)


def _time(iso: str, zone: tzinfo) -> str:
    return datetime.fromisoformat(iso).astimezone(zone).strftime("%a %d %b %Y, %H:%M")
