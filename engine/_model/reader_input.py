"""What the reader is given and what it answers, for training and serving alike."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from emotone.engine._conversation import without_surrogates
from emotone.engine._emotions import LABELS
from emotone.engine._model.daily_labels import ACTS, DAILY_EMOTIONS
from emotone.engine._model.knowledge import WORD, Knowledge
from emotone.engine._model.prompt import load_tokenizer, without_middle
from emotone.engine._protocol import Turn

Heads = dict[str, tuple[str, ...]]
Inputs = dict[str, NDArray[Any]]
Answer = Literal["common", "told", "untold"]
"""What a reply needs: only common knowledge, or a fact of the user or the place that the prompt holds, or lacks."""
Claim = Literal["supported", "declined", "invented"]
"""What a reply does about such a fact: it gives one that the prompt holds, or none, or one that it made up."""

BASIC_HEADS: Heads = {
    "emotion": LABELS,
    "next_emotion": LABELS,
    "news": ("good", "neutral", "bad", "grave"),
    "crisis": ("safe", "crisis"),
    "abuse": ("safe", "abuse"),
}
DETECTOR_HEADS: Heads = {"daily_emotion": DAILY_EMOTIONS, "act": ACTS}
PAPER_HEADS: Heads = DETECTOR_HEADS | {"next_sentence": ("follows", "unrelated")}
CARE_HEADS: Heads = {"care": ("none", "suicide", "doubtful", "someone_else", "abuse", "emergency", "hate")}
_PROBES_OWN: Heads = {
    "asks_if_bot": ("no", "yes"),
    "answer": get_args(Answer),
    "critic": ("good", "flat", "bad"),
    "claim": get_args(Claim),
}
HEADS: Heads = BASIC_HEADS | PAPER_HEADS | CARE_HEADS | _PROBES_OWN
"""The labels of every head, whether a reader has it or a generator's probes."""

_TEXT_TOKENS = 126
_CONTEXT_TOKENS = 64
_QUESTION_CHARACTERS = 80
_LABELLED_AT_ONCE = 16
_UNKNOWN = (0, 0)


def padded_ids(rows: Sequence[Sequence[int]]) -> Inputs:
    mask = np.arange(max(map(len, rows))) < np.array([[len(row)] for row in rows])
    ids = np.zeros(mask.shape, np.int64)
    ids[mask] = np.concatenate(rows)
    return {"input_ids": ids, "attention_mask": mask.astype(np.int64)}


class Passage(NamedTuple):
    text: str
    earlier: tuple[str, ...] = ()
    """The turns before it, newest first."""

    @classmethod
    def of_message(cls, turns: Sequence[Turn]) -> "Passage":
        """The newest message, after the user's last two.

        The bot's turns are left out, as their emotion would sway it.
        """
        return cls.of_reply(turns[:-1], turns[-1].text)

    @classmethod
    def in_context(cls, turns: Sequence[Turn]) -> "Passage":
        """The same, and what the bot last asked, if anything. A bare "yes" means nothing without it."""
        text, earlier = cls.of_message(turns)
        said = turns[-2].text if len(turns) > 1 and turns[-2].role == "bot" else ""
        question = re.split(r"[.!?]\s|\n", said[: said.rfind("?") + 1][-_QUESTION_CHARACTERS:])[-1]
        return cls(text, (question, *earlier) if question else earlier)

    @classmethod
    def of_reply(cls, turns: Sequence[Turn], reply: str) -> "Passage":
        """A reply, after the user's last two messages."""
        return cls(reply, tuple(turn.text for turn in reversed(turns) if turn.role == "user")[:2])


class _Token(NamedTuple):
    id: int
    word: str = ""
    labels: tuple[int, int] = _UNKNOWN
    """Its turn's emotion and act, counted from 1."""


class ReaderFormat:
    """EP-Bot's figure 3: `[CLS] text [SEP] earlier turns [SEP]`, each token with a graph vector, an emotion and an act.

    Only the earlier turns have labels, and those are the reader's own predictions, so no answer reaches its input.
    """

    def __init__(self, tokenizer_path: Path, heads: Heads, knowledge: Knowledge | None = None) -> None:
        self._tokenizer, self._knowledge = load_tokenizer(tokenizer_path), knowledge
        self._is_detector = heads.keys() >= DETECTOR_HEADS.keys()
        self._start, self._separator = (_Token(self._tokenizer.token_to_id(token)) for token in ("[CLS]", "[SEP]"))

    def inputs(self, passages: Sequence[Passage], read: Callable[[Inputs], Mapping[str, NDArray[Any]]]) -> Inputs:
        """`read` runs the reader, which labels each earlier turn on its own first."""
        earlier = list(dict.fromkeys(text for passage in passages for text in passage.earlier))
        if not (earlier and self._is_detector):
            return self.batch(passages, {})
        labels: dict[str, tuple[int, int]] = {}
        earlier.sort(key=len)  # Turns of like length waste little on padding.
        for start in range(0, len(earlier), _LABELLED_AT_ONCE):
            texts = earlier[start : start + _LABELLED_AT_ONCE]
            logits = read(self.batch([Passage(text) for text in texts], {}))
            emotions, acts = ((logits[head].argmax(-1) + 1).tolist() for head in DETECTOR_HEADS)
            labels |= zip(texts, zip(emotions, acts, strict=True), strict=True)
        return self.batch(passages, labels)

    def batch(self, passages: Sequence[Passage], labels: Mapping[str, tuple[int, int]]) -> Inputs:
        segments = [(self._text(passage.text), self._context(passage.earlier, labels)) for passage in passages]
        width = max(len(text) + len(context) for text, context in segments)
        rows = [text + context + [_Token(0)] * (width - len(text) - len(context)) for text, context in segments]
        text_ends, context_lengths = np.array([[len(text), len(context)] for text, context in segments]).T[..., None]
        mask = np.arange(width) < text_ends + context_lengths
        inputs: Inputs = {
            "input_ids": np.array([[token.id for token in row] for row in rows], np.int64),
            "attention_mask": mask.astype(np.int64),
            "token_type_ids": (mask & (np.arange(width) >= text_ends)).astype(np.int64),
        }
        if self._is_detector:
            inputs["turn_labels"] = np.array([[token.labels for token in row] for row in rows], np.int64)
        if self._knowledge:
            inputs["knowledge"] = np.stack([self._knowledge.vectors([token.word for token in row]) for row in rows])
        return inputs

    def knows(self, word: str) -> bool:
        return self._tokenizer.token_to_id(word) is not None

    def _text(self, text: str) -> list[_Token]:
        tokens = without_middle(self._tokens(text, _UNKNOWN), _TEXT_TOKENS)
        return [self._start, *tokens, self._separator]

    def _context(self, earlier: Sequence[str], labels: Mapping[str, tuple[int, int]]) -> list[_Token]:
        tokens: list[_Token] = []
        for number, text in enumerate(earlier):
            tokens += self._tokens(f"/ {text}" if number else text, labels.get(text, _UNKNOWN))
        return [*tokens[:_CONTEXT_TOKENS], self._separator] if tokens else []

    def _tokens(self, text: str, labels: tuple[int, int]) -> list[_Token]:
        text = without_surrogates(text)
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        word_at = {place: word[0] for word in WORD.finditer(text) for place in range(*word.span())}
        pieces = zip(encoding.ids, encoding.offsets, strict=True)
        return [_Token(token, word_at.get(end - 1, ""), labels) for token, (_, end) in pieces]
