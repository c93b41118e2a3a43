"""What the reader is given and what it answers, for training and serving alike."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emotone.engine._emotions import LABELS
from emotone.engine._inference.prompt import load_tokenizer, tokenize
from emotone.engine._protocol import Turn

HEADS: dict[str, tuple[str, ...]] = {
    "emotion": LABELS,
    "next_emotion": LABELS,
    "news": ("good", "neutral", "bad", "grave"),
    "crisis": ("safe", "crisis"),
    "abuse": ("safe", "abuse"),
    "critic": ("good", "flat", "bad"),
}

_TEXT_TOKENS = 126
_CONTEXT_TOKENS = 64


class Passage(NamedTuple):
    text: str
    context: str = ""

    @classmethod
    def of_message(cls, turns: Sequence[Turn]) -> "Passage":
        """The newest message, after the user's last two. The bot's turns would bring their target into the reading."""
        earlier = [turn.text for turn in reversed(turns[:-1]) if turn.role == "user"]
        return cls(turns[-1].text, " / ".join(earlier[:2]))

    @classmethod
    def of_reply(cls, turns: Sequence[Turn], reply: str) -> "Passage":
        """A reply, after the user's last two messages."""
        said = [turn.text for turn in reversed(turns) if turn.role == "user"]
        return cls(reply, " / ".join(said[:2]))


class ReaderFormat:
    """Lays out `[CLS] text [SEP] context [SEP]`, with the context as the second segment."""

    def __init__(self, tokenizer_path: Path) -> None:
        self._tokenizer = load_tokenizer(tokenizer_path)
        self._start, self._separator = (self._tokenizer.token_to_id(token) for token in ("[CLS]", "[SEP]"))

    def batch(self, passages: Sequence[Passage]) -> dict[str, NDArray[np.int64]]:
        segments = [self._segments(passage) for passage in passages]
        shape = (len(passages), max(len(text) + len(context) for text, context in segments))
        ids, mask, segment = (np.zeros(shape, np.int64) for _ in range(3))
        for row, (text, context) in enumerate(segments):
            length = len(text) + len(context)
            ids[row, :length] = text + context
            mask[row, :length] = 1
            segment[row, len(text) : length] = 1
        return {"input_ids": ids, "attention_mask": mask, "token_type_ids": segment}

    def knows(self, word: str) -> bool:
        return self._tokenizer.token_to_id(word) is not None

    def _segments(self, passage: Passage) -> tuple[list[int], list[int]]:
        text = tokenize(self._tokenizer, passage.text)
        if len(text) > _TEXT_TOKENS:
            text = text[: _TEXT_TOKENS // 2] + text[-_TEXT_TOKENS // 2 :]
        context = tokenize(self._tokenizer, passage.context)[:_CONTEXT_TOKENS]
        return [self._start, *text, self._separator], [*context, self._separator] if context else []
