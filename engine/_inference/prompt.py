"""Turns a conversation into the generator's tokens, for training and serving alike."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tokenizers import Tokenizer

from emotone.engine._errors import ModelError
from emotone.engine._protocol import Turn

SLOT_LENGTH = 2
"""The reply's slot: one position for the emotion, and one for the latent."""

_ROLES = {"user": "user", "bot": "assistant"}
_END_TOKENS = ("</s>", "<|end_of_text|>", "<|endoftext|>", "<eos>")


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


class _Markup(NamedTuple):
    """A prompt is its beginning, then for each turn a header, the gap, the text and the closing."""

    beginning: list[int]
    headers: dict[str, list[int]]
    gap: int
    closing: list[int]


class PromptFormat:
    """The backbone's chat format, with a slot between the bot's header and its reply.

    A prompt ends with that header, and a reply re-enters the history without its slot. So each prompt is a prefix of
    the next one, and its cache can be reused.
    """

    def __init__(self, tokenizer_path: Path) -> None:
        self._tokenizer = load_tokenizer(tokenizer_path)
        self._markup = self._find_markup(tokenizer_path)
        self.end = self._markup.closing[0]
        self.slot = [self._markup.gap] * SLOT_LENGTH
        self.control_tokens: list[int] = list(self._tokenizer.get_added_tokens_decoder())

    def encode(self, text: str) -> list[int]:
        return tokenize(self._tokenizer, text)

    def decode(self, ids: Sequence[int]) -> str:
        text: str = self._tokenizer.decode(ids)
        return text.strip()

    def turn(self, turn: Turn, limit: int) -> list[int]:
        """One turn. Past `limit` tokens it loses its middle, as people put the point first or last."""
        markup = self._markup
        opening, text, closing = [*markup.headers[turn.role], markup.gap], self.encode(turn.text), markup.closing
        room = limit - len(opening) - len(closing)
        if len(text) > room:
            text = text[: room // 2] + text[-(room - room // 2) :]
        return opening + text + closing

    def prompt(self, turns: Sequence[Turn], limit: int) -> tuple[list[int], int]:
        """At most `limit` tokens that end in the bot's header, and the index at which the newest turn starts."""
        beginning, header = self._markup.beginning, self._markup.headers["bot"]
        room = limit - len(beginning) - len(header)
        blocks = [self.turn(turn, room // 2) for turn in turns]
        first = size = 0
        for newest, block in enumerate(blocks):
            size += len(block)
            if size > room:
                # Dropping half at once, where a sliding window would drop one turn, keeps the prefix for many turns.
                while first < newest and (size > room // 2 or turns[first].role == "bot"):
                    size -= len(blocks[first])
                    first += 1
        ids = beginning + [token for block in blocks[first:] for token in block]
        return ids + header, len(ids) - len(blocks[-1])

    def _find_markup(self, path: Path) -> _Markup:
        """ChatML, else Llama 3's headers, else plain `User:` and `Assistant:` lines, which the adapter learns."""
        special = {token.content: number for number, token in self._tokenizer.get_added_tokens_decoder().items()}
        newline = self.encode("\n")[-1]  # SentencePiece puts a space before it.
        if special.keys() >= {"<|im_start|>", "<|im_end|>"}:
            headers = {role: [special["<|im_start|>"], *self.encode(name)] for role, name in _ROLES.items()}
            return _Markup([], headers, newline, [special["<|im_end|>"], newline])
        beginning = self._tokenizer.encode("").ids[:1]
        if special.keys() >= {"<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"}:
            left, right = special["<|start_header_id|>"], special["<|end_header_id|>"]
            headers = {role: [left, *self.encode(name), right] for role, name in _ROLES.items()}
            return _Markup(beginning, headers, self.encode("\n\n")[-1], [special["<|eot_id|>"]])
        if not (ends := [special[token] for token in _END_TOKENS if token in special]):
            raise ModelError(
                f"{path} has no token to end a reply with. "
                f"Choose a backbone with ChatML's or Llama 3's tokens, or one of: {', '.join(_END_TOKENS)}."
            )
        headers = {role: self.encode(f"{name.title()}:") for role, name in _ROLES.items()}
        return _Markup(beginning, headers, newline, [ends[0], newline])
