"""Turns a conversation into the generator's tokens, for training and serving alike."""

from collections.abc import Sequence
from pathlib import Path

from tokenizers import Tokenizer

from emotone.engine._protocol import Turn

SLOT_LENGTH = 2
"""The reply's slot: one position for the emotion, and one for the latent."""


def load_tokenizer(path: Path) -> Tokenizer:
    """A tokenizer that reads any control token in its input as plain text."""
    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.encode_special_tokens = True
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def tokenize(tokenizer: Tokenizer, text: str) -> list[int]:
    # The tokenizer raises on a lone surrogate.
    ids: list[int] = tokenizer.encode(text.encode(errors="replace").decode(), add_special_tokens=False).ids
    return ids


class PromptFormat:
    """The backbone's own chat format, with a slot between the bot's header and its reply.

    A prompt ends with that header, and a reply re-enters the history without its slot. So each prompt is a prefix of
    the next one, and its cache can be reused.
    """

    def __init__(self, tokenizer_path: Path) -> None:
        self._tokenizer = load_tokenizer(tokenizer_path)
        start = self._tokenizer.token_to_id("<|im_start|>")
        self.end: int = self._tokenizer.token_to_id("<|im_end|>")
        (self._newline,) = self.encode("\n")
        self._headers = {"user": [start, *self.encode("user")], "bot": [start, *self.encode("assistant")]}
        self.slot = [self._newline] * SLOT_LENGTH
        self.control_tokens: list[int] = list(self._tokenizer.get_added_tokens_decoder())

    def encode(self, text: str) -> list[int]:
        return tokenize(self._tokenizer, text)

    def decode(self, ids: Sequence[int]) -> str:
        text: str = self._tokenizer.decode(ids)
        return text.strip()

    def turn(self, turn: Turn, limit: int) -> list[int]:
        """One turn. Past `limit` tokens it loses its middle, as people put the point first or last."""
        opening, text, closing = (
            [*self._headers[turn.role], self._newline],
            self.encode(turn.text),
            [self.end, self._newline],
        )
        room = limit - len(opening) - len(closing)
        if len(text) > room:
            text = text[: room // 2] + text[-(room - room // 2) :]
        return opening + text + closing

    def prompt(self, turns: Sequence[Turn], limit: int) -> tuple[list[int], int]:
        """At most `limit` tokens that end in the bot's header, and the index at which the newest turn starts."""
        room = limit - len(self._headers["bot"])
        blocks = [self.turn(turn, room // 2) for turn in turns]
        first = size = 0
        for newest, block in enumerate(blocks):
            size += len(block)
            if size > room:
                # Dropping half at once, where a sliding window would drop one turn, keeps the prefix for many turns.
                while first < newest and (size > room // 2 or turns[first].role == "bot"):
                    size -= len(blocks[first])
                    first += 1
        ids = [token for block in blocks[first:] for token in block]
        return ids + self._headers["bot"], len(ids) - len(blocks[-1])
