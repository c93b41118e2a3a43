"""EmpatheticDialogues (Rashkin, Smith, Li and Boureau, 2019; CC BY-NC 4.0)."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from emotone.engine._emotions import EMOTIONS
from emotone.engine._errors import TrainingError
from emotone.engine._protocol import Turn
from emotone.train._corpora.phrasing import CLAIMS_A_LIFE
from emotone.train._corpora.sources import Corpora, Source

SOURCE = Source(
    folder="empatheticdialogues",
    file="train.csv",
    url="https://dl.fbaipublicfiles.com/parlai/empatheticdialogues/empatheticdialogues.tar.gz",
    sha256="56f234d77b7dd1f005fd365bb17769cfe346c3c84295b69bc069c8ccb83be03d",
)

_STOCK = re.compile(r"sorry to hear|\blol\b|\bhaha", re.IGNORECASE)
_SPEAKS_OF_ITSELF = re.compile(r"\b(my|me|we|our|I(?! hope| bet|'m (so )?(glad|sure|happy)))\b", re.IGNORECASE)


@dataclass
class Conversation:
    emotion: str
    situation: str
    utterances: list[str] = field(default_factory=list)
    """The speaker's and the listener's, in turn."""


def read_conversations(corpora: Corpora, split: str) -> list[Conversation]:
    path = corpora.locate(SOURCE) / f"{split}.csv"
    try:
        _header, *rows = path.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeDecodeError):
        raise TrainingError(f"{path} is missing or not UTF-8. Use the corpus as it is published.") from None
    conversations: dict[str, Conversation] = {}
    for number, row in enumerate(rows, 2):
        if not row.strip():
            continue
        # The corpus is not true CSV: it quotes nothing, and spells out the commas in its text.
        cells = [cell.replace("_comma_", ",").strip() for cell in row.split(",")]
        if len(cells) < 6 or cells[2] not in EMOTIONS:
            raise TrainingError(f"{path}, line {number}, is not a row of this corpus. Use it as it is published.")
        conversations.setdefault(cells[0], Conversation(cells[2], cells[3])).utterances.append(cells[5])
    return list(conversations.values())


def sound_utterances(conversation: Conversation) -> list[str]:
    """Those before the first that the corpus has lost, which it gives as a lone digit."""
    return list(takewhile(lambda text: text and not text.isdigit(), conversation.utterances))


def usable_openings(conversations: Sequence[Conversation]) -> Iterator[tuple[str, str]]:
    """Each first message and its reply, where that is a reply that a bot could give."""
    for conversation in conversations:
        if len(conversation.utterances) < 2:
            continue
        message, reply = conversation.utterances[:2]
        tidy = reply[:1].isupper() and reply.endswith((".", "!", "?")) and 7 <= len(reply.split()) <= 28
        if (
            tidy
            and not message.isdigit()
            and not (_STOCK.search(reply) or _SPEAKS_OF_ITSELF.search(reply) or CLAIMS_A_LIFE.search(reply))
        ):
            yield message, reply


def as_turns(texts: Sequence[str]) -> tuple[Turn, ...]:
    """The model plays whoever speaks next, so the last of these is the user's."""
    return tuple(Turn("user" if (len(texts) - n) % 2 else "bot", text) for n, text in enumerate(texts))
