"""The model-written dialogues that teach the bot its voice. docs/voice.md gives their style and format."""

import operator
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from emotone.engine._chat.markers import MARKERS, follows
from emotone.engine._emotions import DEFAULT_INTENSITY, LABELS, NATURAL_INTENSITY, Target
from emotone.engine._errors import EmotionError, TrainingError
from emotone.engine._protocol import Request, Turn
from emotone.engine._respond.plan import CHEERFUL, cues_for
from emotone.train._corpora.shipped import DATA, names_in

_VOICE = DATA / "voice"
_NEWS_MISSED_ONE_IN = 5
"""The bot sometimes misreads the news, so the generator must also learn to answer it without a cue."""

UNLABELLED = ""
"""The label of a reply that the reader has not labelled."""


def _one_label(name: str) -> str:
    label = Target.parse(name).name
    if label not in LABELS:
        raise EmotionError("Give one emotion, not a blend.")
    return label


Label = Annotated[str, AfterValidator(_one_label)]
News = Annotated[Literal["good", "neutral", "bad", "grave"], BeforeValidator(lambda news: str(news).strip().lower())]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_DUMPED_IF_GIVEN = Field(exclude_if=operator.not_)
"""A run knows its dialogues by a hash of their dump, which a key that they do not use must not change."""


class Answer(NamedTuple):
    request: Request
    text: str
    cues: Sequence[str] = ()


class Exchange(BaseModel):
    notes: Annotated[tuple[Text, ...], _DUMPED_IF_GIVEN] = ()
    quoted: Annotated[str, _DUMPED_IF_GIVEN] = ""
    user: Annotated[str, StringConstraints(strip_whitespace=True)]
    replies: dict[Label, Text] = Field(min_length=1)
    intensities: Annotated[dict[Label, Annotated[int, Field(ge=1, le=5)]], _DUMPED_IF_GIVEN] = {}
    """Those of the replies that are fainter or stronger than usual."""
    natural: Label | None = None
    continued: Annotated[Label | None, _DUMPED_IF_GIVEN] = None
    """The reply that the chat goes on from, where that is not the natural one."""
    unknown: Annotated[bool, _DUMPED_IF_GIVEN] = False
    """It asks for something that the bot cannot know, and the replies say so."""
    feels: Label | None = None
    news: News | None = None

    @model_validator(mode="after")
    def _has_words(self) -> Self:
        if not (self.user or self.quoted):
            raise ValueError("user is empty")
        return self

    @classmethod
    def of(cls, message: str, reply: str, emotion: str | None = None) -> "Exchange":
        return cls.model_construct(user=message, replies={_one_label(emotion) if emotion else UNLABELLED: reply})

    @property
    def continuation(self) -> str:
        return self.replies.get(self.continued or self.natural or "") or next(iter(self.replies.values()))


class Chat(BaseModel):
    topic: str = ""
    persona: Annotated[str, _DUMPED_IF_GIVEN] = ""
    language: Annotated[str, _DUMPED_IF_GIVEN] = ""
    """An ISO 639-1 code, if it is not in English."""
    exchanges: list[Exchange] = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _accept_a_lone_exchange(cls, value: Any) -> Any:
        return {"exchanges": [value]} if isinstance(value, dict) and "user" in value else value

    def walk(self) -> Iterator[tuple[tuple[Turn, ...], Exchange]]:
        """Each exchange, with the turns up to and including its message."""
        turns: tuple[Turn, ...] = ()
        for exchange in self.exchanges:
            turns += (Turn("user", exchange.user),)
            yield turns, exchange
            turns += (Turn("bot", exchange.continuation),)

    def answers(self) -> Iterator[Answer]:
        """Each reply, after the request that would ask for it. Only the natural one is as mild as an unasked reply."""
        for turns, said in self.walk():
            if said.user in MARKERS.values() or UNLABELLED in said.replies:  # Such a reply is only history.
                continue
            asked = Request(turns, persona=self.persona, notes=said.notes, quotation=said.quoted)
            for label, text in said.replies.items():
                usual = NATURAL_INTENSITY if label == said.natural else DEFAULT_INTENSITY
                target = Target((label,), said.intensities.get(label, usual))
                request = replace(asked, target=target, at_risk=follows(turns, "suicide"))
                seems_bad = said.news in ("bad", "grave") and zlib.crc32(text.encode()) % _NEWS_MISSED_ONE_IN != 0
                cheers = seems_bad and label in CHEERFUL
                cues = cues_for(
                    request,
                    self.language or "en",
                    cheers_bad_news=cheers,
                    answer="untold" if said.unknown else "common",
                )
                yield Answer(request, text, cues)


def count_replies(chats: Sequence[Chat]) -> int:
    return sum(len(exchange.replies) for chat in chats for exchange in chat.exchanges)


def training_names() -> list[str]:
    return [name for name in names_in("voice") if name != "test"]


def read_chats(names: Sequence[str]) -> list[Chat]:
    """The chats of the files that ship, by name, or of any JSONL files."""
    chats = []
    for name in names:
        path = Path(name) if Path(name).suffix else _VOICE / f"{name}.jsonl"
        try:
            lines = path.read_text(encoding="utf-8-sig").split("\n")
        except (OSError, UnicodeDecodeError):
            raise TrainingError(
                f"Cannot read {name}. Give a JSONL file saved as UTF-8, or one of: {', '.join(training_names())}."
            ) from None
        chats += [_parse(line, f"{path}, line {number}") for number, line in enumerate(lines, 1) if line.strip()]
    return chats


def _parse(line: str, where: str) -> Chat:
    try:
        return Chat.model_validate_json(line)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(str(part) for part in fault["loc"])
        raise TrainingError(
            f"{where}: {key} {fault['msg'].rstrip('.')}. Correct it: a line is one chat, as JSON."
        ) from None


def is_validation(text: str) -> bool:
    """Holds out one message in twenty. A hash keeps a message on its side when the data grows."""
    return zlib.crc32(text.encode()) % 20 == 0


def split(chats: Sequence[Chat]) -> tuple[list[Chat], list[Chat]]:
    """The chats to train on, and those to validate on."""
    held_out = [is_validation(chat.exchanges[0].user) for chat in chats]
    return (
        [chat for chat, held in zip(chats, held_out, strict=True) if not held],
        [chat for chat, held in zip(chats, held_out, strict=True) if held],
    )
