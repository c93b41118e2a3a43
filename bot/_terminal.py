"""The terminal as a front end, shared by the interactive chat and `--json`."""

import itertools
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from emotone.bot._answers import present
from emotone.bot._commands import split_command
from emotone.bot._desk import Desk
from emotone.bot._outlet import BY_MENTION, Answer, File, Message
from emotone.engine import _notices as notices
from emotone.engine._conversation import Conversation
from emotone.engine._records import Choice

DEFAULT_USER = "you"


class _Screen:
    """An outlet that holds on to the answer."""

    is_interaction = True
    how_to_reach = BY_MENTION

    def __init__(self, answer: Answer) -> None:
        self.answer = answer

    async def send(self, answer: Answer) -> None:
        self.answer = answer

    async def whisper(self, answer: Answer) -> bool:
        await self.send(answer)
        return True

    async def edit(self, message_id: str, answer: Answer) -> bool:
        return await self.whisper(answer)

    async def typing(self) -> None:
        """The chat shows a spinner instead."""

    async def remove(self) -> None:
        """A terminal has no buttons."""

    async def is_admin(self) -> bool:
        return True

    is_moderator = is_admin

    async def is_member(self, servers: frozenset[str]) -> bool:
        return False


class Terminal:
    def __init__(self, desk: Desk, choice: Choice) -> None:
        self._desk = desk
        self._choice = choice
        self._earlier_choices: dict[Conversation, Choice] = {}

    async def ask(self, user: str, text: str) -> Answer:
        conversation = Conversation("terminal", user)
        if self._choice and conversation not in self._earlier_choices:
            self._earlier_choices[conversation] = await self._desk.engine.choice(conversation)
            await self._desk.engine.set_choice(conversation, self._choice)
        screen = _Screen(present(notices.FAILED, conversation))
        if command := split_command(text):
            await self._desk.command(conversation, *command, screen)
        else:
            await self._desk.message(Message(conversation, None, text), screen)
        await self._desk.engine.idle()  # The wait for input blocks the loop, and must hold no lock of a shared store.
        answer = screen.answer
        return _save(answer, answer.file) if answer.file else answer

    async def restore_choices(self) -> None:
        """`--emotion` lasts for one run, whereas /emotion is kept."""
        engine = self._desk.engine
        for conversation, choice in self._earlier_choices.items():
            if await engine.choice(conversation) == self._choice:
                await engine.set_choice(conversation, choice)


@asynccontextmanager
async def open_terminal(desk: Desk, choice: Choice) -> AsyncIterator[Terminal]:
    terminal = Terminal(desk, choice)
    try:
        yield terminal
    finally:
        await terminal.restore_choices()


def _save(answer: Answer, file: File) -> Answer:
    """Write the file to the working folder, for its owner's eyes only and over no other."""
    stem, _, extension = file.name.partition(".")
    names = itertools.chain([file.name], (f"{stem}-{number}.{extension}" for number in itertools.count(2)))
    path = next(Path(name).absolute() for name in names if not os.path.lexists(name))
    try:
        path.touch(mode=0o600, exist_ok=False)
        path.write_bytes(file.content)
    except OSError as error:
        return Answer(f"I couldn't save {path}: {error.strerror}. Start me in a folder that I can write to.", "error")
    return replace(answer, text=f"{answer.text} Saved as {path}")
