"""Turns a conversation into the generator's tokens, for training and serving alike."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from pydantic import BaseModel, Field
from tokenizers import Tokenizer

from emotone.engine._conversation import without_surrogates
from emotone.engine._emotions import NEUTRAL, Target
from emotone.engine._errors import ModelError
from emotone.engine._protocol import Request, Turn

Item = TypeVar("Item")
System = Literal["plain", "meed", "cvae"]
"""The CVAE paper's three. Only the last is told which emotion to answer in."""

SYSTEM_TOKENS = 256
"""The longest system prompt, with its persona. It comes on top of the context."""
SLOT_TOKENS = 32
"""The longest slot."""

_NOTES_SHARE = 8
"""One part in this many of the context is set aside for notes."""
_FRESH_TURNS = 13
"""The generator often overlooks what was said before these, though it is in the prompt. A note reminds it."""
_ROLES = {"system": "system", "user": "user", "bot": "assistant"}
_END_TOKENS = ("</s>", "<|end_of_text|>", "<|endoftext|>", "<eos>")
_DEGREES = {1: "a little ", 2: "", 3: "very ", 4: "extremely ", 5: "wildly "}
_STRENGTH_SHARE = {1: 0.6, 2: 0.8, 3: 1, 4: 1.25, 5: 1.5}
# SmolLM3's own template also gives the date, which would spoil the shared cache every day.
_SMOLLM3_METADATA = (
    "## Metadata\n\nKnowledge Cutoff Date: June 2025\nReasoning Mode: /no_think\n\n## Custom Instructions\n\n"
)


class Style(BaseModel):
    """How a generator is prompted. These are keys of its recipe, so a bundle is served as it was trained."""

    system: System = "cvae"
    system_prompt: str = ""
    persona: str = ""
    """Ends the system prompt, unless a request brings its own."""
    dial: bool = False
    """The adapter acts on the reply alone, at a strength. The slot names the emotion in words, and the emotion's
    vector is added to every token of the reply."""
    strength: float = Field(default=1, ge=0, le=1)
    """The dial's strength for a chosen emotion at the default intensity. The adapter is trained at 1."""
    unasked_strength: float = Field(default=1, ge=0, le=1)
    """Its strength when nobody chose the reply's emotion."""
    checks_answers: bool = False
    """It is cued to give a fact only if it was told. A weak backbone then denies having been told anything."""
    doubt_limit: float = Field(default=0.6, ge=0, le=1)
    """Above these odds that the best answer to bad news is bad, a written one is sent."""
    languages: list[str] = []
    """Those that the backbone knows besides English, as ISO 639-1 codes. Any other gets a notice."""

    def strength_for(self, chosen: Target | None) -> float:
        return min(1, self.strength * _STRENGTH_SHARE[chosen.intensity]) if chosen else self.unasked_strength


class Prompt(NamedTuple):
    ids: list[int]
    """They end in the bot's header."""
    newest_turn: int
    """From here the states are of the message. Those of its notes would colour what the probes read in it."""


class _Markup(NamedTuple):
    """A prompt is its beginning, then for each turn a header, the gap, the text and the closing."""

    beginning: list[int]
    headers: dict[str, list[int]]
    gap: int
    closing: list[int]
    system_frame: tuple[list[int], list[int]] | None = None
    """What goes before and after the system prompt, where that differs from a turn's."""


def load_tokenizer(path: Path) -> Tokenizer:
    """A tokenizer that reads any control token in its input as plain text."""
    tokenizer = Tokenizer.from_file(str(path))
    # Some, such as SmolLM3's <think>, are not marked as special, and a user could otherwise type them.
    added = tokenizer.get_added_tokens_decoder().values()
    tokenizer.add_special_tokens([token.content for token in added if not token.special])
    tokenizer.encode_special_tokens = True
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def tokenize(tokenizer: Tokenizer, text: str) -> list[int]:
    ids: list[int] = tokenizer.encode(without_surrogates(text), add_special_tokens=False).ids
    return ids


def without_middle(items: Sequence[Item], most: int) -> list[Item]:
    """Shorten to at most `most` items by dropping the middle, as people put the point first or last."""
    most = max(0, most)
    return [*items[: most // 2], *items[max(most // 2, len(items) - (most - most // 2)) :]]


def _first_that_fits(turns: Sequence[Turn], sizes: Sequence[int], room: int) -> int:
    """Dropping half at once, where a sliding window would drop one turn, keeps the prefix for many turns."""
    first = total = 0
    for newest, size in enumerate(sizes):
        total += size
        if total > room:
            while first < newest and (total > room // 2 or turns[first].role == "bot"):
                total -= sizes[first]
                first += 1
    return first


class PromptFormat:
    """The backbone's chat format: system prompt, history, notes, newest turn, and then a slot before the reply.

    A reply re-enters the history without its slot, and a message without its notes. So the next prompt starts as this
    one does, and can reuse its cache.
    """

    def __init__(self, tokenizer_path: Path, style: Style) -> None:
        self.style = style
        self._tokenizer = load_tokenizer(tokenizer_path)
        self._markup = self._find_markup(tokenizer_path)
        self.end, self.gap = self._markup.closing[0], self._markup.gap
        self.control_tokens: list[int] = list(self._tokenizer.get_added_tokens_decoder())

    def encode(self, text: str) -> list[int]:
        return tokenize(self._tokenizer, text)

    def decode(self, ids: Sequence[int]) -> str:
        """Decode, keeping line breaks, as in a poem, and dropping blank lines."""
        lines = (line.rstrip() for line in self._tokenizer.decode(ids).strip().splitlines())
        return "\n".join(filter(None, lines))

    def system(self, persona: str = "") -> list[int]:
        """What every prompt under that persona starts with."""
        markup = self._markup
        if not (text := f"{self.style.system_prompt} {persona or self.style.persona}".strip()):
            return markup.beginning
        before, after = markup.system_frame or ([*markup.headers["system"], markup.gap], markup.closing)
        before = markup.beginning + before
        return before + self.encode(text)[: SYSTEM_TOKENS - len(before) - len(after)] + after

    def prompt(self, request: Request, context_tokens: int) -> Prompt:
        """The system prompt, then as much of the conversation as fits in the context."""
        header = self._bot_header()
        room = context_tokens - len(header)
        *history, message = request.turns
        blocks = [self._turn(turn.role, turn.text, room // 2) for turn in history]
        blocks.append(self._turn(message.role, message.text, room // 2, self._notes(request, room // 4)))
        first = _first_that_fits(request.turns, [len(block) for block in blocks], room)
        ids = self.system(request.persona) + [token for block in blocks[first:] for token in block]
        notes = self._notes(replace(request, quotation=""), room // 4)
        return Prompt(ids + header, len(ids) - len(blocks[-1]) + len(notes))

    def fitted(self, request: Request, context_tokens: int) -> Request:
        """The request with only the turns and notes that fit, and without the notes that repeat a fresh turn.

        Notes have room set aside. Otherwise they would move the start of the history, and spoil the cache.
        """
        room = context_tokens - len(self._bot_header())
        sizes = [len(self._turn(turn.role, turn.text, room // 2)) for turn in request.turns]
        first = _first_that_fits(request.turns, sizes, room - room // _NOTES_SHARE)
        while True:
            fresh = max(first, len(request.turns) - _FRESH_TURNS)
            # A turn of the greatest size has lost its middle.
            shown = {note for note, turn in request.quoted_turns if turn >= fresh and sizes[turn] < room // 2}
            notes = self._whole_notes([note for note in request.notes if note not in shown], room // 4)
            fitted = replace(request, turns=request.turns[first:], notes=notes, quoted_turns=())
            with_notes = [*sizes[first:-1], sizes[-1] + len(self._notes(fitted, room // 4))]
            if not (more := _first_that_fits(fitted.turns, with_notes, room)):
                return fitted
            first += more

    def slot(self, target: Target | None, cues: Sequence[str] = ()) -> list[int]:
        """The tokens between the prompt and the reply. The emotion's and the latent's vectors go on the last two."""
        if not self.style.dial:
            return [self.gap] * 2
        told = target if self.style.system == "cvae" else None
        feeling = _DEGREES[told.intensity] + " and ".join(told.emotions) if told else NEUTRAL
        return [*self.encode(f"({', '.join((feeling, *cues))})"), self.gap][-SLOT_TOKENS:]

    def _bot_header(self) -> list[int]:
        return self._markup.headers["bot"] + [self.gap] * self.style.dial

    def _turn(self, role: str, text: str, limit: int, notes: Sequence[int] = ()) -> list[int]:
        opening, closing = [*self._markup.headers[role], self.gap], self._markup.closing
        return [*opening, *notes, *without_middle(self.encode(text), limit - len(opening) - len(closing)), *closing]

    def _whole_notes(self, notes: Sequence[str], limit: int) -> tuple[str, ...]:
        """The last notes that fit. One that lost its middle could say what nobody said."""
        kept: tuple[str, ...] = ()
        for note in reversed(notes):
            if len(self._notes(Request((), notes=(note, *kept)), limit + 1)) <= limit:
                kept = (note, *kept)
        return kept

    def _notes(self, request: Request, limit: int) -> list[int]:
        """The notes' tokens.

        They are people's text, so each is quoted inside the user's turn, where it has no authority.
        """
        ids: list[int] = []
        for label, texts in (("Your notes", request.notes), ("Someone else wrote", [request.quotation])):
            if quoted := " ".join(json.dumps(text, ensure_ascii=False) for text in texts if text):
                ids += without_middle(self.encode(f"[{label}: {quoted}]\n"), limit)
        return ids

    def _find_markup(self, path: Path) -> _Markup:
        """ChatML, else Llama 3's headers, else plain `User:` and `Assistant:` lines, which the adapter learns."""
        special = {token.content: number for number, token in self._tokenizer.get_added_tokens_decoder().items()}
        newline, blank_line = self.encode("\n")[-1], self.encode("\n\n")[-1]  # SentencePiece puts a space before it.
        if special.keys() >= {"<|im_start|>", "<|im_end|>"}:
            headers = {role: [special["<|im_start|>"], *self.encode(name)] for role, name in _ROLES.items()}
            chatml = _Markup([], headers, newline, [special["<|im_end|>"], newline])
            if not special.keys() >= {"<think>", "</think>", "<|eot_id|>"}:
                return chatml
            # SmolLM3 opens each reply with an empty thought, and leaves its system turn unclosed.
            headers["bot"] += [newline, special["<think>"], blank_line, special["</think>"]]
            opening = [*headers["system"], newline, *self.encode(_SMOLLM3_METADATA)]
            return chatml._replace(system_frame=(opening, [blank_line]))
        beginning = self._tokenizer.encode("").ids[:1]
        if special.keys() >= {"<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"}:
            left, right = special["<|start_header_id|>"], special["<|end_header_id|>"]
            headers = {role: [left, *self.encode(name), right] for role, name in _ROLES.items()}
            return _Markup(beginning, headers, blank_line, [special["<|eot_id|>"]])
        if not (ends := [special[token] for token in _END_TOKENS if token in special]):
            raise ModelError(
                f"{path} has no token to end a reply with. "
                f"Choose a backbone with ChatML's or Llama 3's tokens, or one of: {', '.join(_END_TOKENS)}."
            )
        headers = {role: self.encode(f"{name.title()}:") for role, name in _ROLES.items()}
        return _Markup(beginning, headers, newline, [ends[0], newline])
