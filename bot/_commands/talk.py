"""The commands that steer a conversation."""

from emotone.bot._commands.declaration import Call, CommandError, erasing
from emotone.bot._commands.picking import picker
from emotone.bot._outlet import AGAIN, Answer, action_for, present
from emotone.engine import DEFAULT_INTENSITY, NEUTRAL, Chooser, Exchange, Target, notices

_ACTS = {"question": "when you asked that", "directive": "when you asked for that", "commissive": "when you offered"}
_WORRIES = {
    "suicide": "you might be in danger",
    "doubtful": "you might be thinking of hurting yourself, though I wasn't sure",
    "someone_else": "someone you know might be in danger",
    "abuse": "someone might be being hurt or threatened",
    "emergency": "there might be a medical emergency",
}
_WISHES: dict[Chooser, str] = {
    "message": "You asked for {} that time",
    "user": "You chose {} with /emotion",
    "admin": "The admins here chose {}",
}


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
        replying_to=call.replying_to,
        is_member=call.outlet.is_member,
        on_accept=call.start_typing,
    )
    return present(reply, conversation)


async def retry(call: Call, emotion: str | None = None, key: str | None = None) -> Answer:
    reply = await call.engine.retry(
        call.conversation, emotion, key=key, is_member=call.outlet.is_member, on_accept=call.start_typing
    )
    return present(reply, call.conversation)


async def offer_other_emotions(call: Call, key: str) -> Answer:
    conversation = call.conversation
    last = await call.engine.last_message(conversation)
    if not (isinstance(last, Exchange) and last.words.retry_key == key):
        return present(notices.NOT_THE_LAST, conversation)
    allowed = (await call.engine.settings(conversation)).allowed
    return picker(
        "How should I say it instead?", allowed, lambda name: action_for(conversation, f"{AGAIN} {key} {name}")
    )


async def reset(call: Call) -> Answer:
    with erasing("/reset"):
        await call.engine.reset(call.conversation, event=call.event)
    target, _ = await call.engine.target(call.conversation)
    still = f" I still sound {describe(target)}, until you use /emotion auto." if target else ""
    notes = " Your notes stay: see /memory." if await call.engine.kept_notes(call.conversation) else ""
    return Answer(f"Let's start afresh. I've erased what we said here.{still}{notes}")


async def why(call: Call) -> Answer:
    last = await call.engine.last_message(call.conversation)
    if last is None:
        return Answer("I have no reply to explain here. Send me a message first, with your history on in /privacy.")
    if isinstance(last, Exchange):
        return Answer(_explain(last))
    if last.answer.kind == "crisis" and last.answer.care:
        return Answer(
            f"It sounded as if {_WORRIES[last.answer.care]}, so I sent a fixed answer, and am being gentle. "
            "I haven't kept your words."
        )
    return Answer(f"I wrote no reply of my own to your last message. It got this fixed answer: {last.answer.text}")


def describe(target: Target) -> str:
    return f"{target.name} (intensity {target.intensity} of 5)"


async def _offer_picker(call: Call, target: Target | None, chooser: Chooser) -> Answer:
    allowed = (await call.engine.settings(call.conversation)).allowed
    now = f"I sound {describe(target)}" if target else "I'm on auto: I pick the emotion that fits"
    return picker(
        f"{now}{', as the admins here chose' if chooser == 'admin' else ''}. "
        "Pick another, or type one such as /emotion proud 4, /emotion proud+nostalgic or /emotion auto.",
        allowed,
        lambda name: action_for(call.conversation, f"emotion {name}"),
        with_auto=True,
    )


def _explain(exchange: Exchange) -> str:
    """One sentence on the message, and one on the reply."""
    reading, known = exchange.reading, exchange.words.known_words
    heard = f"You sounded {_in_words(reading.user_emotion)} {_ACTS.get(reading.act or '', 'when you told me that')}"
    if known:
        heard += ", and I recognised " + _listed([f"\u201c{word}\u201d" for word in known])
    tone = _in_words(reading.reply_emotion)
    if not (reading.target and reading.chooser in _WISHES):
        answered = f"I chose to sound {tone}, as that seemed to fit"
    else:
        wish = _WISHES[reading.chooser].format(reading.target.name)
        outcome = f"but things seemed hard for you, so I softened it to {tone}" if reading.softened else None
        answered = f"{wish}, {outcome or f'so I tried to sound {tone}'}"
    ready_made = " (with a ready-made reply, as none of mine was good enough)" if reading.fallback else ""
    sources = f", after looking it up in {_listed(list(exchange.words.sources))}" if exchange.words.sources else ""
    return f"{heard}. {answered}{sources}{ready_made}."


def _in_words(emotion: str | None) -> str:
    return _listed((emotion or NEUTRAL).replace("anticipating", "full of anticipation").split("+"))


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
