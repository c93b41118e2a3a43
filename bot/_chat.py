"""`emotone chat`, for people and for scripts.

Both wait for input on the event loop: nothing else needs it then, and a thread stuck in a read would hang the exit.
"""

import json
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import TextIO

from rich.console import Console
from rich.text import Text

from emotone.bot._assembly import open_desk
from emotone.bot._config import Config
from emotone.bot._outlet import Answer
from emotone.bot._terminal import DEFAULT_USER, Terminal, open_terminal
from emotone.engine._records import Choice

_BAD_LINE = 'Each line must be a JSON object with text, and optionally a user, such as {"user": "a", "text": "hi"}.'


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
        reading = {name: getattr(answer.reply, name, None) for name in ("user_emotion", "reply_emotion", "act")}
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
            _show(console, answer)


def _show(console: Console, answer: Answer) -> None:
    emotion = f" ({answer.reply.reply_emotion})" if answer.reply and answer.reply.reply_emotion else ""
    console.print(Text.assemble((f"emotone{emotion}> ", "red" if answer.kind == "error" else "cyan"), answer.text))
    for aside in (", ".join(choice.label for choice in answer.picker), answer.footnote):
        if aside:
            console.print(aside, style="dim")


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
