"""`emotone chat`: the terminal as a front end, for people and for scripts.

Both wait for input on the event loop: nothing else needs it then, and a thread stuck in a read would hang the exit.
"""

import itertools
import json
import os
import signal
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from rich.console import Console
from rich.text import Text

from emotone.bot._app import open_desk
from emotone.bot._commands import split_command
from emotone.bot._config.sections import Config
from emotone.bot._desk.desk import Desk
from emotone.bot._outlet import BY_MENTION, Answer, Message, present
from emotone.engine import Choice, Conversation, Persona, StoreError, notices

DEFAULT_USER = "you"
_BAD_LINE = 'Each line must be a JSON object with text, and optionally a user, such as {"user": "a", "text": "hi"}.'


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
        await self._desk.engine.idle()  # Waiting for input blocks the loop, so the store's work must finish first.
        answer = screen.answer
        return _save(answer) if answer.files else answer

    async def bot_name(self, user: str) -> str:
        """The persona's, for the start of each answer. If the store fails, the answer will have said so."""
        persona = Persona()
        with suppress(StoreError):
            persona = await self._desk.engine.persona(Conversation("terminal", user))
        await self._desk.engine.idle()
        return persona.name.lower()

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


def _save(answer: Answer) -> Answer:
    """Write its files to the working folder, for their owner's eyes only and over no others."""
    paths = []
    for file in reversed(answer.files):  # The text ends with the path that a script wants.
        stem, _, extension = file.name.partition(".")
        names = itertools.chain([file.name], (f"{stem}-{number}.{extension}" for number in itertools.count(2)))
        path = next(Path(name).absolute() for name in names if not os.path.lexists(name))
        try:
            path.touch(mode=0o600, exist_ok=False)
            path.write_bytes(file.content)
        except OSError as error:
            remedy = "Start me in a folder that I can write to."
            return Answer(f"I couldn't save {path}: {error.strerror}. {remedy}", "error")
        paths.append(path)
    return replace(
        answer, text=" ".join([answer.text, *(f"To read: {path}" for path in paths[:-1]), f"Saved as {path}"])
    )


async def chat(config: Config, choice: Choice = None, seed: int | None = None, as_json: bool = False) -> None:
    # The rate limit protects a shared bot. Here the only user owns the machine.
    config = config.model_copy(update={"limits": config.limits.model_copy(update={"messages_per_minute": 0})})
    output = sys.stdout
    with redirect_stdout(sys.stderr if as_json else output):
        async with open_desk(config, seed=seed, serving=False) as desk, open_terminal(desk, choice) as terminal:
            await (_serve_script(terminal, output) if as_json else _serve_person(terminal))


async def _serve_script(terminal: Terminal, output: TextIO) -> None:
    while line := _read_bytes():
        user, text = _read_request(line)
        answer = Answer(_BAD_LINE, "error") if text is None else await terminal.ask(str(user), text)
        if answer.footnote:
            print(answer.footnote, file=sys.stderr)
        reading = {name: getattr(answer.reply, name, None) for name in ("user_emotion", "reply_emotion", "act", "care")}
        print(json.dumps({"user": user, "kind": answer.kind, "text": answer.text, **reading}), file=output, flush=True)


def _read_request(line: bytes) -> tuple[str | int | None, str | None]:
    try:
        request = json.loads(line)
    except (ValueError, RecursionError):
        return None, None
    if not isinstance(request, dict):
        return None, None
    user, text = request.get("user"), request.get("text")
    if user is not None and type(user) not in (str, int):
        return None, None
    return DEFAULT_USER if user is None else user, text if isinstance(text, str) else None


async def _serve_person(terminal: Terminal) -> None:
    with suppress(ImportError):
        import readline  # noqa: F401  Importing it gives input() its line editing, where there is one.
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    console.print("Tell me what's on your mind. /help lists the commands, and /quit leaves.", style="dim")
    while (line := _prompt()) is not None and line.strip().lower() not in ("/quit", "/exit"):
        if line.strip():
            with console.status("", spinner="simpleDots"):
                answer = await terminal.ask(DEFAULT_USER, line)
            _show(console, answer, await terminal.bot_name(DEFAULT_USER))


def _show(console: Console, answer: Answer, name: str) -> None:
    emotion = f" ({answer.reply.reply_emotion})" if answer.reply and answer.reply.reply_emotion else ""
    # A reply's further lines are set in, so that none passes for a prompt. Wrapping would cut a notice's path in two.
    is_reply = answer.kind == "reply"
    text = answer.text.replace("\n", "\n  ") if is_reply else answer.text
    line = Text.assemble((f"{name}{emotion}> ", "red" if answer.kind == "error" else "cyan"), text)
    console.print(line, soft_wrap=not (is_reply and console.is_terminal))
    for row in answer.picker_rows(len(answer.picker)):
        labels = ", ".join(choice.label for choice in row)
        console.print(f"{row[0].listing.group}: {labels}" if row[0].listing.group else labels, style="dim")
    if answer.footnote:
        console.print(answer.footnote, style="dim")


def _prompt() -> str | None:
    try:
        with _interruptible():
            line = input("you> ")
    except (EOFError, KeyboardInterrupt):
        print()
        return None
    if not sys.stdin.isatty():
        print(line)  # A piped conversation reads like a typed one.
    return line


def _read_bytes() -> bytes:
    with _interruptible():
        return sys.stdin.buffer.readline()


@contextmanager
def _interruptible() -> Iterator[None]:
    """asyncio answers Ctrl-C by cancelling a task, which would not end a blocking read."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
