"""What EP-Bot's generator is given (the paper's figure 4), for training and serving alike."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from emotone.engine._conversation import without_surrogates
from emotone.engine._model.daily_labels import ACTS, DAILY_EMOTIONS
from emotone.engine._model.knowledge import Knowledge
from emotone.engine._model.prompt import without_middle
from emotone.engine._model.reader_input import Inputs

TURN_TOKENS = 40

# OpenAI GPT learnt from words as spaCy splits them, so "don't" is "do" and "n't".
_WORD = re.compile(r"\w{1,40}(?=n't\b)|n't\b|(?<=\w)'(?:s|m|d|re|ve|ll)\b|\w{1,40}|\.\.\.|[^\s\"\u201c\u201d]")
_JOINS_ITS_LEFT = re.compile(r" (?=n't\b|'(?:s|m|d|re|ve|ll)\b|[,.!?;:%)])|(?<=[($]) |(?<=\w) (?=-)|(?<=\w -) ")
_CAPITAL = re.compile(r"^[a-z]|(?<=[.!?] )[a-z]|\bi\b")
_END_OF_WORD = "</w>"


class Token(NamedTuple):
    id: int
    word: str = ""
    """The word to look up in the graph. Only its last piece has it, or the model could see the pieces to come."""


@dataclass(frozen=True)
class Line:
    """One turn, between quotation marks, as the books that GPT learnt from write speech."""

    tokens: Sequence[Token]
    speaker: int
    emotion: Mapping[str, float] = field(default_factory=dict)
    act: str | None = None
    """Only the closing mark carries it: a reply's act is not known until the reply is."""


class Branch(NamedTuple):
    """A candidate for the turn that follows the first `after` lines."""

    after: int
    line: Line


class EpBotFormat:
    def __init__(self, tokenizer_path: Path, knowledge: Knowledge | None) -> None:
        self._tokenizer, self._knowledge = Tokenizer.from_file(str(tokenizer_path)), knowledge
        self.mark = Token(self._tokenizer.token_to_id(f'"{_END_OF_WORD}'))

    def quoted(self, text: str, limit: int = TURN_TOKENS) -> list[Token]:
        """A turn's tokens. Its own quotation marks are dropped, so that it cannot end early or speak for the bot."""
        text = without_surrogates(text).lower().replace("\u2019", "'")
        pieces = (piece for word in _WORD.findall(text) for piece in self._tokenizer.model.tokenize(word))
        ids = [piece.id for piece in pieces if piece.value != "<unk>"]
        return [*self.opened(without_middle(ids, limit)), self.mark]

    def opened(self, ids: Sequence[int]) -> list[Token]:
        """The tokens of a turn that is not over yet."""
        tokens, word = [self.mark], ""
        for token in ids:
            word += self._tokenizer.id_to_token(token)
            tokens.append(Token(token, word.removesuffix(_END_OF_WORD) if word.endswith(_END_OF_WORD) else ""))
            word = "" if word.endswith(_END_OF_WORD) else word
        return tokens

    def decode(self, ids: Sequence[int]) -> str:
        """Decode, and restore capitals and normal spacing, which the vocabulary lacks."""
        text = " ".join("".join(map(self._tokenizer.id_to_token, ids)).replace(_END_OF_WORD, " ").split())
        return _CAPITAL.sub(lambda letter: letter[0].upper(), _JOINS_ITS_LEFT.sub("", text))

    def pack(self, lines: Sequence[Line], branches: Sequence[Branch] = ()) -> tuple[Inputs, list[range]]:
        """One sequence, and where each line and then each branch lies in it.

        GPT has no cache, so candidates share one pass over the dialogue. A mask hides them from one another.
        """
        every = [*lines, *(branch.line for branch in branches)]
        ends = np.cumsum([0, *(len(line.tokens) for line in every)]).tolist()
        spans = [range(ends[number], ends[number + 1]) for number in range(len(every))]
        positions, visible = np.arange(ends[-1]), np.tri(ends[-1], dtype=bool)
        for branch, span in zip(branches, spans[len(lines) :], strict=True):
            visible[span, ends[branch.after] : span.start] = False
            positions[span] += ends[branch.after] - span.start
        lengths = [len(span) for span in spans]
        emotions = np.array([[line.emotion.get(name, 0) for name in DAILY_EMOTIONS] for line in every], np.float32)
        acts = np.zeros((ends[-1], len(ACTS)), np.float32)
        acts[[span[-1] for span in spans]] = [[act == line.act for act in ACTS] for line in every]
        tokens = [token for line in every for token in line.tokens]
        words = [token.word for token in tokens]
        return {
            "ids": np.array([token.id for token in tokens], np.int64),
            "positions": positions.astype(np.int64),
            "visible": visible,
            "speaker_ids": np.repeat([line.speaker for line in every], lengths).astype(np.int64),
            "emotion_mix": np.repeat(emotions, lengths, axis=0),
            "act_mix": acts,
            "knowledge": self._knowledge.vectors(words) if self._knowledge else np.zeros((len(words), 1), np.float32),
        }, spans
