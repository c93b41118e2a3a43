"""What the CVAE paper's encoder and decoder are given (equation 2), for training and serving alike."""

from collections.abc import Sequence
from pathlib import Path

from emotone.engine._model.prompt import load_tokenizer, tokenize, without_middle

SEGMENTS = 8
"""Segment 0 is the reply, 1 the utterance that it answers, 2 the one before that, and so on."""

_UTTERANCE_TOKENS = 96
_CONTEXT_TOKENS = 192

Token = tuple[int, int, int]
"""A word, its segment, and its position in that segment."""


class Seq2SeqFormat:
    def __init__(self, tokenizer_path: Path) -> None:
        self._tokenizer = load_tokenizer(tokenizer_path)
        self.start: int = self._tokenizer.token_to_id("<s>")
        self.end: int = self._tokenizer.token_to_id("</s>")
        self.control_tokens: list[int] = list(self._tokenizer.get_added_tokens_decoder())

    def reply(self, text: str) -> list[int]:
        """The tokens that the decoder is to write."""
        return [*tokenize(self._tokenizer, text), self.end]

    def utterance(self, text: str) -> list[int]:
        return without_middle([self.start, *self.reply(text)], _UTTERANCE_TOKENS)

    def context(self, texts: Sequence[str]) -> list[Token]:
        """As many of the last utterances as fit."""
        tokens: list[Token] = []
        for segment, text in zip(range(1, SEGMENTS), reversed(texts), strict=False):
            ids = self.utterance(text)
            if len(tokens) + len(ids) > _CONTEXT_TOKENS:
                break
            tokens[:0] = [(word, segment, position) for position, word in enumerate(ids)]
        return tokens

    def decoder_input(self, written: Sequence[int]) -> list[Token]:
        return [(word, 0, position) for position, word in enumerate([self.start, *written])]

    def decode(self, ids: Sequence[int]) -> str:
        return " ".join(self._tokenizer.decode(ids).split())
