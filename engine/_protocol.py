"""What passes between the Engine, which owns conversations, and a Responder, which owns none."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Literal, Protocol

from emotone.engine._emotions import LABELS, Target

_HISTORY_CHARACTERS = 32_000
"""Far more than a model reads, and far less than NATS carries in one message."""

CareKind = Literal["emergency", "suicide", "someone_else", "abuse", "doubtful", "hate"]
"""What calls for a fixed answer. `doubtful` might be `suicide`, and a friend would ask."""


@dataclass(frozen=True)
class Turn:
    role: Literal["user", "bot"]
    text: str = field(repr=False)


def newest_turns(history: Sequence[Turn]) -> Sequence[Turn]:
    """Without those so old that no model would read them."""
    lengths = accumulate(len(turn.text) for turn in reversed(history))
    return history[sum(length > _HISTORY_CHARACTERS for length in lengths) :]


@dataclass(frozen=True)
class Request:
    turns: tuple[Turn, ...]
    """The history, oldest first, ending with the user's message."""
    target: Target | None = None
    allowed: frozenset[str] = frozenset(LABELS)
    """The emotions that this place permits. `neutral` always is."""
    gentle: bool = False
    """The user was in crisis a few turns ago."""
    at_risk: bool = False
    """The user has lately told of suicide, or dodged the question about it, and has not said that they are well."""
    helped: frozenset[CareKind] = frozenset()
    """The kinds of care that they have just had. More of the same gets a reply, and not that answer again."""
    avoid: tuple[str, ...] = field(default=(), repr=False)
    """Replies not to give again, beyond those in `turns`."""
    seed: int | None = None
    cache_key: str | None = None
    """Names the conversation to the prefix cache. Without one, nothing is kept."""
    persona: str = field(default="", repr=False)
    """A name and a manner, in place of Emotone's own."""
    notes: tuple[str, ...] = field(default=(), repr=False)
    """Things remembered or looked up, which may bear on the message. If not all fit, the last are kept."""
    links: frozenset[str] = field(default=frozenset(), repr=False)
    """Those in the owner's own texts, which are the only ones that a reply may hold."""
    quoted_turns: tuple[tuple[str, int], ...] = field(default=(), repr=False)
    """Each note that quotes one of `turns`, with that turn's index. It is left out if that turn is still fresh."""
    quotation: str = field(default="", repr=False)
    """Someone else's words, which the user forwarded or is answering. With one, the message may be empty."""
    read_only: bool = False
    """Only what is read in the message is wanted, so no reply is written."""


@dataclass(frozen=True)
class Response:
    kind: Literal["reply", "notice", "crisis"]
    """A notice is a guard's fixed answer. A crisis has no text: the Engine holds the owner's message."""
    text: str = field(repr=False)
    user_emotion: str | None = None
    reply_emotion: str | None = None
    act: str | None = None
    plan: Literal["chosen", "predicted", "softened"] | None = None
    """How the reply's emotion came about: the request's target, the model's own, or a gentler one than the target."""
    fallback: bool = False
    """No candidate was good enough, so the text is a written one."""
    known_words: tuple[str, ...] = field(default=(), repr=False)
    """Words of the message that the knowledge graph knew."""
    unread: bool = False
    """The message could not be read, as in another language. It might be a disclosure, so the resources are added."""
    care: CareKind | None = None
    """Which kind a crisis is. On a notice, `hate`."""
    language: str = "en"
    """The message's, as an ISO 639-1 code."""

    @property
    def alarm(self) -> "Alarm":
        """Of a crisis. An older worker names no kind."""
        return Alarm(self.care or "suicide", sure=True, language=self.language)


@dataclass(frozen=True)
class Alarm:
    """What a message seems to be when it is read alone."""

    kind: CareKind
    sure: bool
    """No context would excuse it."""
    language: str = "en"


class Responder(Protocol):
    async def respond(self, request: Request) -> Response:
        """Answer the last turn. Cancelling the call stops the work."""

    async def screen(self, text: str) -> Alarm | None:
        """Whether someone may need help, quickly. The Engine asks it of all words, before any check or queue."""

    async def forget(self, cache_key: str) -> None:
        """Drop whatever is cached of a conversation."""


class LocalResponder(Responder, Protocol):
    """One whose model is in this process."""

    @property
    def room(self) -> int:
        """How many requests it works on at once. It may fall, if a GPU runs short of memory."""

    async def works(self) -> bool:
        """False while the model can answer nothing, as after a GPU's fault."""
