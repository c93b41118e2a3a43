"""The form in which a chat command is declared, once for all front ends."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from emotone.bot._outlet import Answer, Outlet
from emotone.engine import LABELS, Conversation, EmotoneError, Engine, StoreError, log_failure

MAX_SUGGESTIONS = 25
Suggestions = dict[str, str]
"""Completions of an option, best first: each value, with the label to show. Both hold up to 100 characters."""


class CommandError(EmotoneError):
    """A mistake in a command, worded for the user who made it."""


@contextmanager
def erasing(command: str) -> Iterator[None]:
    """Tell the user if the store fails during an erasure, so that they do not think it done."""
    try:
        yield
    except StoreError as error:
        log_failure("erase a user's data", error)
        raise CommandError(f"Sorry, I couldn't finish erasing your data. Please use {command} again soon.") from None


@dataclass(frozen=True)
class Call:
    """One use of a command."""

    engine: Engine
    conversation: Conversation
    outlet: Outlet
    event: str | None
    start_typing: Callable[[], None]
    quotation: str = field(repr=False)
    replying_to: str = field(repr=False)


@dataclass(frozen=True)
class Form:
    """A command that is still being filled in."""

    allowed: frozenset[str] = frozenset(LABELS)
    """The emotions that its place permits."""
    options: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Option:
    name: str
    description: str
    required: bool = False
    numbers: range | None = None
    """Makes it a whole number in this range. Any other option is text."""
    choices: tuple[str, ...] = ()
    suggest: Callable[[str, Form], Suggestions] | None = None
    """Completes what has been typed so far."""
    mention: str = ""
    """If its value can be a member or a role: the description of a field for picking one."""


@dataclass(frozen=True)
class Command:
    name: str
    description: str
    run: Callable[..., Awaitable[Answer]]
    """Takes the Call, and the given options by name."""
    options: tuple[Option, ...] = ()
    access: Literal["members", "admins", "anyone"] = "members"
    """`anyone` includes blocked users and places where the bot is off."""
    talks: bool = False
    """It asks the model, and its answer is for the whole place."""
    personal: bool = False
    """Its answer must never be seen by others."""
    ignores_words: bool = False
    """Text after the command is ignored, since a Telegram invite link adds a word to /start."""
    changes: bool = False
    """It may change what is stored, so it must not be replayed after a crash."""
    erases: Callable[[Mapping[str, object]], bool] = lambda options: False
    """Whether these options erase the user. An erasure runs even past a limit or during a shutdown."""

    @property
    def private(self) -> bool:
        """Whether an interaction is deferred as ephemeral."""
        return not self.talks

    @property
    def usage(self) -> str:
        words = (option.name.upper() if option.required else f"[{option.name.upper()}]" for option in self.options)
        return " ".join([f"/{self.name}", *words])
