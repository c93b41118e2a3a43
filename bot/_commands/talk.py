"""The commands that steer a conversation."""

import difflib

from emotone.bot._commands.declaration import Call, CommandError, erasing
from emotone.bot._outlet import Answer, button, present
from emotone.engine import DEFAULT_INTENSITY, LABELS, NEUTRAL, SYNONYMS, Chooser, Exchange, Target

_MAX_SUGGESTIONS = 25
_CHOOSERS: dict[Chooser, str] = {
    "message": "You chose {} for that message.",
    "user": "You chose {} with /emotion.",
    "admin": "The admins here chose {}.",
    "model": "I chose that myself, to fit your message.",
}


def suggest_emotions(typed: str) -> list[str]:
    """Complete an emotion, a synonym, or the last part of a blend."""
    start, plus, word = typed.casefold().replace(" ", "")[:60].rpartition("+")
    words = [*LABELS, *SYNONYMS]
    matches = [known for known in words if known.startswith(word)] or difflib.get_close_matches(word, words)
    return [start + plus + name for name in dict.fromkeys(SYNONYMS.get(m, m) for m in matches)][:_MAX_SUGGESTIONS]


def suggest_targets(typed: str) -> list[str]:
    auto = ["auto"] if "auto".startswith(typed.strip().casefold()) else []
    return [*auto, *suggest_emotions(typed)][:_MAX_SUGGESTIONS]


async def emotion(call: Call, name: str | None = None, intensity: int | None = None) -> Answer:
    if name is None:
        target, chooser = await call.engine.target(call.conversation)
        if intensity is None:
            return await _offer_picker(call, target, chooser)
        if target is None:
            raise CommandError(f"Name an emotion too, such as /emotion proud {intensity}.")
        name = target.name
    await call.engine.choose(call.conversation, name, intensity or DEFAULT_INTENSITY)
    target, _ = await call.engine.target(call.conversation)
    return Answer(f"From now on I'll sound {describe(target)}." if target else "I'll pick the emotion that fits.")


async def chat(call: Call, text: str, emotion: str | None = None) -> Answer:
    conversation = call.conversation
    reply = await call.engine.reply(
        conversation,
        text,
        emotion=emotion,
        event=call.event,
        quotation=call.quotation,
        is_member=call.outlet.is_member,
        on_accept=call.start_typing,
    )
    return present(reply, conversation)


async def retry(call: Call, emotion: str | None = None) -> Answer:
    reply = await call.engine.retry(
        call.conversation, emotion, is_member=call.outlet.is_member, on_accept=call.start_typing
    )
    return present(reply, call.conversation)


async def reset(call: Call) -> Answer:
    with erasing("/reset"):
        await call.engine.reset(call.conversation, event=call.event)
    target, _ = await call.engine.target(call.conversation)
    still = f" I still sound {describe(target)}, until you use /emotion auto." if target else ""
    return Answer(f"Let's start afresh. I've erased what we said here.{still}")


async def why(call: Call) -> Answer:
    last = await call.engine.last_message(call.conversation)
    if last is None:
        return Answer("I have no reply to explain here. Send me a message first, with your history on in /privacy.")
    if isinstance(last, Exchange):
        return Answer(_explain(last))
    if last.answer.kind == "crisis":
        return Answer(
            "Earlier you sounded as if you might be in danger, so I sent a fixed answer, and am being gentle."
        )
    return Answer(f"I wrote no reply of my own to your last message. It got this fixed answer: {last.answer.text}")


def describe(target: Target) -> str:
    return f"{target.name} (intensity {target.intensity} of 5)"


async def _offer_picker(call: Call, target: Target | None, chooser: Chooser) -> Answer:
    allowed = (await call.engine.settings(call.conversation)).allowed
    names = ["auto", *(label for label in LABELS if label in allowed)]
    now = f"I sound {describe(target)}" if target else "I'm on auto: I pick the emotion that fits"
    return Answer(
        f"{now}{', as the admins here chose' if chooser == 'admin' else ''}. "
        "Pick another, or type one such as /emotion proud 4 or /emotion proud+nostalgic.",
        picker=tuple(button(call.conversation, name, f"emotion {name}") for name in names),
    )


def _explain(exchange: Exchange) -> str:
    reading = exchange.reading
    act = f", and took it as: {reading.act}" if reading.act else ""
    lines = [
        f"I read your last message as {reading.user_emotion or NEUTRAL}{act}.",
        f"I answered as {reading.reply_emotion or NEUTRAL}.",
        _CHOOSERS[reading.chooser].format(describe(reading.target) if reading.target else ""),
    ]
    if reading.softened:
        lines.append("I softened it, because things sounded hard for you.")
    if reading.fallback:
        lines.append("None of my own drafts was good enough, so I used a written reply.")
    if exchange.words.known_words:
        lines.append(f"My knowledge graph knew these words: {', '.join(exchange.words.known_words)}.")
    return " ".join(lines)
