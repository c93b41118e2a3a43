"""What is remembered of a conversation. Each model is stored as encrypted JSON, so new fields need defaults."""

import zlib
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, model_validator

from emotone.engine._emotions import DEFAULT_INTENSITY, Target
from emotone.engine._protocol import CareKind

Choice = Target | Literal["auto"] | None
"""A user's standing wish. `auto` overrides the place's default emotion; None accepts it."""

Chooser = Literal["message", "user", "admin", "model"]


def parse_choice(name: str, intensity: int = DEFAULT_INTENSITY) -> Choice:
    return "auto" if name.strip().casefold() == "auto" else Target.parse(name, intensity)


class Preferences(BaseModel, frozen=True, hide_input_in_errors=True):
    """What a user has set for one conversation."""

    choice: Choice = None
    persona: str = ""

    @model_validator(mode="before")
    @classmethod
    def _from_a_bare_choice(cls, stored: object) -> object:
        """The first release stored the choice alone."""
        return stored if isinstance(stored, dict) and "emotions" not in stored else {"choice": stored}


class Words(BaseModel, frozen=True, hide_input_in_errors=True, ser_json_bytes="base64", val_json_bytes="base64"):
    message: str
    reply: str
    events: tuple[str, ...] = ()
    """The platform's ids of the message's fragments, by which a replay after a crash is known."""
    rejected: tuple[str, ...] = ()
    """Earlier replies that the user retried."""
    known_words: tuple[str, ...] = ()
    """The message's words that the knowledge graph knew. They are text, so they are erased with it."""
    care: CareKind | None = None
    """The message got this kind of care. Then `message` is only a marker, which says what it was about."""
    sources: tuple[str, ...] = ()
    """Where the lore that the reply was given came from."""
    had_quotation: bool = False
    """The message came with someone else's words, which are not stored."""
    vectors: tuple[bytes, ...] = ()
    """The finder's, one for each passage of the message. They are as private as the words, and erased with them."""

    @property
    def said(self) -> str:
        """The user's own words. A care marker is not theirs, so nothing is recalled or looked up by it."""
        return "" if self.care else self.message

    @property
    def retry_key(self) -> str | None:
        """Tells this message from the conversation's others, and is short enough for a button to carry."""
        return str(zlib.crc32(self.events[0].encode())) if self.events else None


class StoredReading(BaseModel, frozen=True):
    """What was read in a message, and how the reply's emotion came about."""

    user_emotion: str | None
    reply_emotion: str | None
    act: str | None
    target: Target | None
    chooser: Chooser
    softened: bool
    fallback: bool


class Concern(BaseModel, frozen=True):
    """When the user last disclosed a crisis."""

    disclosed_at: float


class Retention(BaseModel, frozen=True):
    """For how long the store keeps what users said."""

    days: int = 30
    not_before: float = 0
    """Until this time, nothing expires."""


@dataclass(frozen=True)
class Exchange:
    id: int
    at: float
    words: Words
    reading: StoredReading


@dataclass(frozen=True)
class KeptNote:
    """Something that a user asked the bot to remember."""

    id: int
    number: int
    """What the user knows it by. It stays the same when others are deleted."""
    at: float
    text: str = field(repr=False)


@dataclass(frozen=True)
class Profile:
    """What holds for a user across a platform."""

    told: bool = False
    """They have seen the first-use notice."""
    keep_history: bool = True
    concerned: bool = False
    """One of their conversations has a concern."""


@dataclass(frozen=True)
class Snapshot:
    """A conversation as the store holds it now: all that a reply needs from there."""

    id: int | None
    profile: Profile
    choice: Choice = None
    concern: Concern | None = None
    exchanges: tuple[Exchange, ...] = ()
    """The newest ones."""
    stored: int = 0
    """How many exchanges have their words in the store."""
    kept_notes: tuple[KeptNote, ...] = ()
    """Those that may be used in this place."""
    persona: str = ""
