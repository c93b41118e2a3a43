"""/persona: shows the persona in force, and sets that of a direct chat."""

from emotone.bot._commands.declaration import Call, CommandError, Form, Suggestions
from emotone.bot._outlet import Answer, button
from emotone.engine import PRESETS, Persona

OFFERED = PRESETS | {"off": "my usual self"}
_FOR_ADMINS = "Here the admins choose it, with /settings persona. You can have your own in a direct chat with me."


def suggest_personas(typed: str, form: Form) -> Suggestions:
    return {name: f"{name}: {text}" for name, text in OFFERED.items() if name.startswith(typed.strip().casefold())}


async def persona(call: Call, text: str | None = None) -> Answer:
    engine, conversation = call.engine, call.conversation
    if text is not None:
        if not conversation.private:
            raise CommandError(_FOR_ADMINS)
        await engine.set_persona(conversation, text)
        return Answer(f"From now on {_describe(await engine.persona(conversation))}")
    now = _describe(await engine.persona(conversation))
    if not conversation.private:
        return Answer(f"{now}\n\n{_FOR_ADMINS}")
    return Answer(
        f"{now}\n\nPick a preset, or write your own, like this: /persona You are Mabel, a blunt retired nurse.",
        picker=tuple(button(conversation, name, f"persona {name}") for name in OFFERED),
    )


def _describe(persona: Persona) -> str:
    if not persona.text:
        return f"I'm {persona.name}, with no persona."
    return f"I'm {persona.name}, and still a bot. My persona is: {persona.text}"
