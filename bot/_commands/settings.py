"""The admins' commands: /settings shows and changes what they decide, and /usage counts the use of the bot."""

import math
import re
import time
from collections.abc import Callable

from emotone.bot._commands.declaration import Call, CommandError, Form, Suggestions
from emotone.bot._commands.persona import OFFERED
from emotone.bot._commands.picking import suggest_emotions, suggest_targets
from emotone.bot._commands.talk import describe
from emotone.bot._outlet import Answer
from emotone.engine import (
    LABELS,
    MAX_COOLDOWN_SECONDS,
    OFF_BY_DEFAULT,
    Choice,
    Persona,
    PlaceSettings,
    Target,
    name_emotions,
    parse_choice,
    whole_server,
)

_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_MAX_PAUSE_DAYS = 365
_IDS_SHOWN = 20
_INHERIT = "inherit"


def _switch(value: str) -> bool:
    if value not in ("on", "off"):
        raise CommandError("That setting is on, off or inherit.")
    return value == "on"


def _emotion(value: str) -> Choice:
    found = re.fullmatch(r"(.+)\s(\d{1,3})", value)
    return parse_choice(found[1], int(found[2])) if found else parse_choice(value)


def _emotions(value: str) -> frozenset[str]:
    if value == "all":
        return frozenset(LABELS)
    if found := re.fullmatch(r"all\s+(?:but|except)\s+(?!all\b)(.+)", value):
        # "all but X" leaves off the emotions that are off by default.
        return frozenset(LABELS) - OFF_BY_DEFAULT - _emotions(found[1])
    return frozenset(Target.parse(word).name for word in re.findall(r"[^\s,+]+", value) or [value])


def _persona(value: str) -> str:
    if not value:
        raise CommandError("Describe the persona in a sentence or two, or use a preset's name, off or inherit.")
    return Persona.parse(value).text


def _seconds(value: str, bare_unit: str, most: int, remedy: str) -> int:
    found = re.fullmatch(r"(\d{1,8})\s*(s|secs?|seconds?|m|mins?|minutes?|h|hours?|d|days?)?", value)
    if value == "off":
        return 0
    if not found or (seconds := int(found[1]) * _SECONDS_IN[(found[2] or bare_unit)[0]]) > most:
        raise CommandError(remedy)
    return seconds


def _cooldown(value: str) -> int:
    return _seconds(value, "s", MAX_COOLDOWN_SECONDS, "A cooldown is off, or a time up to 1h, such as 30s or 5m.")


def _pause(value: str) -> float:
    remedy = f"A pause is off, or a time up to {_MAX_PAUSE_DAYS}d, such as 30m, 2h or 1d."
    seconds = _seconds(value, "m", _MAX_PAUSE_DAYS * _SECONDS_IN["d"], remedy)
    return time.time() + seconds if seconds else 0


def _ids(value: str) -> frozenset[str]:
    """Numeric ids, bare or as Discord writes a mention."""
    found = [re.fullmatch(r"(?:<@[!&]?)?(-?[0-9]{1,20})>?", word) for word in re.findall(r"[^\s,]+", value)]
    if not found or not all(found):
        raise CommandError("Give a numeric id. On Discord a mention works too, and on Telegram replying to them.")
    return frozenset(match[1] for match in found if match)


_VALUES: dict[str, tuple[str, Callable[[str], object]]] = {
    "talk": ("talk", _switch),
    "emotion": ("emotion", _emotion),
    "emotions": ("emotions", _emotions),
    "persona": ("persona", _persona),
    "tag": ("tag", _switch),
    "reactions": ("reactions", _switch),
    "cooldown": ("cooldown_seconds", _cooldown),
    "pause": ("paused_until", _pause),
}
_LISTS = {
    "block": "blocked_users",
    "unblock": "blocked_users",
    "block-role": "blocked_roles",
    "unblock-role": "blocked_roles",
}
SETTINGS = (*_VALUES, *_LISTS)
SCOPES = ("everywhere", "here")
_USUAL_VALUES = {
    "talk": {"on": "answer here", "off": "stay silent"},
    "emotions": {"all": "allow every emotion", "all but angry, furious": "list the ones to leave out"},
    "persona": OFFERED,
    "tag": {"on": "name the emotion under each reply", "off": "show the reply alone"},
    "reactions": {"on": "react with an emoji for the reply's emotion", "off": "add no reactions"},
    "cooldown": {"off": "reply at once", **dict.fromkeys(("10s", "30s", "1m", "5m", "1h"), "between replies")},
    "pause": {"off": "end the pause", **dict.fromkeys(("30m", "2h", "1d", "7d"), "of silence, from now")},
}


def suggest_values(typed: str, form: Form) -> Suggestions:
    """Admins are offered every emotion, as it is they who turn one on."""
    setting, typed = str(form.options.get("setting")), typed.casefold().lstrip()
    if setting not in _VALUES:
        return {}
    usual = _USUAL_VALUES.get(setting, {}) | {_INHERIT: "clear this place's own setting"}
    found = {value: f"{value}: {meaning}" for value, meaning in usual.items() if value.startswith(typed)}
    if setting == "emotion":
        return found | suggest_targets(typed, Form())
    if setting == "emotions":
        word = re.split(r"[\s,+]", typed)[-1]
        listed = typed.removesuffix(word)
        return found | {listed + name: listed + label for name, label in suggest_emotions(word, Form()).items()}
    return found


async def usage(call: Call) -> Answer:
    lines, kept_days = [], call.engine.history_days
    for days in sorted({1, min(7, kept_days), kept_days}):
        counts = await call.engine.usage(call.conversation, days)
        replies = f"{counts.replies:,} {'reply' if counts.replies == 1 else 'replies'}"
        people = f"{counts.people:,} {'person' if counts.people == 1 else 'people'}"
        here = f" ({counts.replies_here:,} in this channel or topic)" if call.conversation.channel else ""
        lines.append(f"Last {f'{days} days' if days > 1 else '24 hours'}: {replies} to {people}{here}")
    return Answer("\n".join(lines), footnote="History that was erased, or never kept, is not counted.")


async def settings(call: Call, setting: str | None = None, value: str = "", scope: str = "everywhere") -> Answer:
    engine, conversation = call.engine, call.conversation
    if setting is None:
        return Answer(
            f"{_show(await engine.settings(conversation))}\n\nChange one like this: /settings cooldown 30s. Add the "
            f"word here to change only this channel, thread or topic. The settings are: {', '.join(SETTINGS)}."
        )
    place = conversation if scope == "here" else whole_server(conversation)
    if setting != "persona" or value.casefold() == _INHERIT:  # A persona is prose, whose capitals show its name.
        value = value.casefold()
    await engine.change_settings(place, lambda old: _edit(old, setting, value))
    saved = "Saved for this place." if scope == "here" else "Saved for every place that has no setting of its own."
    return Answer(f"{saved}\n\n{_show(await engine.settings(conversation))}")


def _edit(old: PlaceSettings, setting: str, value: str) -> PlaceSettings:
    if field := _LISTS.get(setting):
        if re.search(r"<@[!\d]" if field == "blocked_roles" else "<@&", value):
            raise CommandError("block and unblock take users; block-role and unblock-role take roles.")
        listed, ids = getattr(old, field), _ids(value)
        return old.model_copy(update={field: listed - ids if setting.startswith("un") else listed | ids})
    field, read = _VALUES[setting]
    return old.model_copy(update={field: getattr(PlaceSettings(), field) if value == _INHERIT else read(value)})


def _show(place: PlaceSettings) -> str:
    emotion = describe(place.emotion) if isinstance(place.emotion, Target) else "auto"
    unused = (
        ", unused since it is not allowed" if isinstance(place.emotion, Target) and not place.default_target else ""
    )
    minutes = math.ceil((place.paused_until - time.time()) / 60)
    values = {
        "talk": "off" if place.talk is False else "on",
        "emotion": emotion + unused,
        "emotions": name_emotions(place.allowed),
        "persona": place.persona or "my owner's",
        "tag": "on" if place.tag else "off",
        "reactions": "on" if place.reactions else "off",
        "cooldown": f"{place.cooldown_seconds}s" if place.cooldown_seconds else "off",
        "pause": f"{minutes}m left" if minutes > 0 else "off",
        "blocked users": _some(place.blocked_users),
        "blocked roles": _some(place.blocked_roles),
    }
    return "\n".join(["In force here:", *(f"{name}: {value}" for name, value in values.items())])


def _some(ids: frozenset[str]) -> str:
    more = f" and {len(ids) - _IDS_SHOWN} more" if len(ids) > _IDS_SHOWN else ""
    return ", ".join(sorted(ids)[:_IDS_SHOWN]) + more or "none"
