"""EmpatheticDialogues (Rashkin, Smith, Li and Boureau, 2019; CC BY-NC 4.0)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from emotone.engine._emotions import EMOTIONS
from emotone.engine._errors import TrainingError
from emotone.engine._protocol import Turn
from emotone.train._corpora.sources import Corpora, Source

SOURCE = Source(
    folder="empatheticdialogues",
    file="train.csv",
    url="https://dl.fbaipublicfiles.com/parlai/empatheticdialogues/empatheticdialogues.tar.gz",
    sha256="56f234d77b7dd1f005fd365bb17769cfe346c3c84295b69bc069c8ccb83be03d",
)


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


def speakers_turns(conversation: Conversation) -> list[tuple[Turn, ...]]:
    """The conversation up to each turn of its speaker, who is the user."""
    said = sound_utterances(conversation)
    return [as_turns(said[:end]) for end in range(1, len(said) + 1, 2)]


def as_turns(texts: Sequence[str]) -> tuple[Turn, ...]:
    """The model plays whoever speaks next, so the last of these is the user's."""
    return tuple(Turn("user" if (len(texts) - n) % 2 else "bot", text) for n, text in enumerate(texts))
