"""The commands that keep, list and delete a user's notes."""

import re

from emotone.bot._commands.declaration import Call, CommandError, erasing
from emotone.bot._outlet import Answer, button

_WHICH_NOTE = re.compile(r"#?(\d{1,9})\.?(?:@(\d{1,18}))?")
"""Its number. A button adds the note's id, so that an old one cannot delete a later note of the same number."""


async def remember(call: Call, text: str) -> Answer:
    await call.engine.remember(call.conversation, text)
    where = "in this chat alone" if call.conversation.private else "here, and in our direct chat"
    return Answer(
        f"I'll remember that {where}. It is kept, encrypted, until you delete it with /memory or /forget, or we "
        f"haven't talked here for {call.engine.history_days} days."
    )


async def memory(call: Call, action: str | None = None, number: str | None = None) -> Answer:
    done = await _delete(call, number or "") if action or number else ""
    notes = await call.engine.kept_notes(call.conversation)
    if notes:
        listed = "\n".join(f"{note.number}. {note.text}" for note in notes)
        text = f"You asked me to remember:\n{listed}\nTo delete one, use /memory delete {notes[0].number}."
    else:
        text = "I have no notes for you here. Give me one with /remember."
    return Answer(
        f"{done}{text} I can also recall what you said in our chat, until /reset.",
        picker=tuple(
            button(call.conversation, f"Delete {note.number}", f"memory delete {note.number}@{note.id}")
            for note in notes
        ),
        receipt="Done. That note is deleted." if done else "",
    )


async def _delete(call: Call, which: str) -> str:
    if not (found := _WHICH_NOTE.fullmatch(which)):
        raise CommandError("Give the number that /memory shows beside the note, such as /memory delete 1.")
    for note in await call.engine.kept_notes(call.conversation):
        if note.number == int(found[1]) and found[2] in (None, str(note.id)):
            with erasing("/memory"):
                await call.engine.delete_note(call.conversation, note)
            return f"I've deleted this note: {note.text}\n"
    raise CommandError("I have no such note here. /memory lists those that I have.")
