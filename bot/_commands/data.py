"""The commands that show a user their data, and erase it."""

import asyncio
import gzip
import json
from dataclasses import replace
from datetime import tzinfo

from emotone.bot._commands.declaration import Call, erasing
from emotone.bot._commands.time_zones import parse_time_zone
from emotone.bot._commands.transcript import transcript
from emotone.bot._outlet import Answer, File, button
from emotone.engine import time_zone_named

_UPLOAD_BYTES = 8_000_000
"""Within what both platforms let a bot upload."""


async def mood(call: Call, timezone: str | None = None) -> Answer:
    engine, conversation, saved = call.engine, call.conversation, ""
    zone = parse_time_zone(timezone) if timezone else await engine.time_zone(conversation)
    if timezone and zone and await engine.set_time_zone(conversation, zone):
        saved = f"Your time zone is now {zone}."
    if not (points := await engine.mood(conversation)):
        nothing = "I have no emotions to chart yet. Talk to me first, with your history on in /privacy."
        return Answer(nothing, footnote=saved)
    chart = await asyncio.to_thread(_as_chart, points, time_zone_named(zone))
    return replace(chart, footnote=saved if zone else "Times are in UTC. To set your own zone: /mood Europe/Paris")


async def privacy(call: Call, history: str | None = None) -> Answer:
    conversation = call.conversation
    if history == "on":
        await call.engine.keep_history(conversation, True)
    elif history == "off":
        with erasing("/privacy off"):
            await call.engine.keep_history(conversation, False, event=call.event)
    if not await call.engine.keeps_history(conversation):
        return Answer(
            "Your history is off. I keep none of your messages or emotions, so I answer each message by itself. "
            "I keep only this switch, and any emotion or persona that you choose from now on.",
            buttons=(button(conversation, "Keep my history", "privacy on"),),
            receipt="Done. Your history is off, and I've erased what I kept." if history else "",
        )
    return Answer(
        "Your history is on. I keep the messages that you send me, my replies, any persona or time zone you give me, "
        "the emotions I read, and when you seemed to need help, and of which kind, encrypted, "
        f"for {call.engine.history_days} days. "
        "Notes from /remember stay until you delete them with /memory, or we haven't talked there for that long. "
        "Nothing is used for training or passed on, though the person who runs me holds the key. /export gives you all "
        "of it, /forget erases it, and /privacy off erases it and keeps nothing new.",
        buttons=(button(conversation, "Erase it and keep nothing", "privacy off"),),
        receipt="Done. Your history is on." if history else "",
    )


async def export(call: Call) -> Answer:
    zone = time_zone_named(await call.engine.time_zone(call.conversation))
    return await asyncio.to_thread(_as_files, await call.engine.export(call.conversation), zone)


async def forget(call: Call) -> Answer:
    with erasing("/forget"):
        await call.engine.forget(call.conversation, event=call.event)
    still_off = "" if await call.engine.keeps_history(call.conversation) else " Your history stays off."
    erased = "your messages, notes, emotions and choices"
    return Answer(f"Done. I've erased {erased}, from every chat with me here.{still_off}")


def _as_chart(points: list[tuple[float, str]], zone: tzinfo) -> Answer:
    from emotone.bot._commands.mood_chart import (  # Loads Pillow, too slowly for the event loop.
        draw_mood_chart,
        summarise,
    )

    return Answer(summarise(points), file=File("emotone-mood.png", draw_mood_chart(points, zone)))


def _as_files(data: dict[str, object], zone: tzinfo) -> Answer:
    return Answer(
        "Here is everything that I keep about you: as text to read, and as JSON for programs.",
        file=_upload("emotone-export.json", json.dumps(data, indent=2, ensure_ascii=False), "utf-8"),
        # Without the mark at its start, phones and older editors guess another encoding.
        readable_file=_upload("emotone-export.txt", transcript(data, zone), "utf-8-sig"),
    )


def _upload(name: str, text: str, encoding: str) -> File:
    content = text.encode(encoding, errors="replace")
    return File(f"{name}.gz", gzip.compress(content)) if len(content) > _UPLOAD_BYTES else File(name, content)
