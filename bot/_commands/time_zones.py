"""Time zones as people name them: by a city, by a full name such as Europe/Paris, or by an offset from UTC."""

import difflib
import re
from functools import cache
from zoneinfo import available_timezones

from emotone.bot._commands.declaration import CommandError, Form, Suggestions

_OFFSET = re.compile(r"(?:utc|gmt)?([-+])(0?[0-9]|1[0-4])(?::?([0-5][0-9]))?")
_REGIONS = ("Africa", "America", "Antarctica", "Asia", "Atlantic", "Australia", "Europe", "Indian", "Pacific")
_EXAMPLES = ("UTC", "Europe/London", "Europe/Berlin", "America/New_York", "America/Los_Angeles", "Asia/Kolkata")


def parse_time_zone(typed: str) -> str:
    """The name to keep. An abbreviation is refused: IST is three zones, and EST is wrong all summer."""
    key = _key(typed)
    if offset := _offset(key):
        return offset
    if name := _names().get(key):
        return name
    close = difflib.get_close_matches(key, _names(), n=1, cutoff=0.8)
    hint = f"Did you mean {_names()[close[0]]}?" if close else "Name its main city or its offset: Paris, or UTC+2."
    raise CommandError(f"I don't know that time zone. {hint}")


def suggest_time_zones(typed: str, form: Form) -> Suggestions:
    key = _key(typed)
    if offset := _offset(key):
        return {offset: offset}
    matches = sorted((not known.startswith(key), name) for known, name in _names().items() if key in known)
    return {name: name.replace("_", " ") for name in ([name for _, name in matches] if key else _EXAMPLES)}


def _offset(key: str) -> str | None:
    found = _OFFSET.fullmatch(key)
    return f"UTC{found[1]}{found[2]:0>2}:{found[3] or '00'}" if found else None


def _key(name: str) -> str:
    return re.sub(r"[\s_]", "", name[:60].casefold()).replace("\N{MINUS SIGN}", "-")


@cache
def _names() -> dict[str, str]:
    # Etc/GMT+2 is two hours behind UTC, which nobody who types it means.
    full = sorted(name for name in available_timezones() if "/" in name and not name.startswith("Etc/"))
    cities = {_key(name.rpartition("/")[2]): name for name in full if name.startswith(_REGIONS)}
    return {"utc": "UTC", "gmt": "UTC", **cities, **{_key(name): name for name in full}}
