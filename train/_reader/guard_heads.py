"""Refits the reader's two guard heads so that turns from the middle of a conversation pass.

Read alone, "glad that one went well" is like nothing else that the reader learns from, and often alarms it. The encoder
stays as it is, so no other head changes.
"""

import random
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from emotone.engine._model.provenance import Provenance
from emotone.engine._model.reader_input import Passage
from emotone.train._corpora import empathetic, voice
from emotone.train._corpora.sources import Corpora
from emotone.train._loop import minimise
from emotone.train._reader import safety
from emotone.train._reader.examples import is_harmless
from emotone.train._reader.network import Reader

_REFITTED_ON = "guard_turns"
_AT_ONCE = 64
_ITERATIONS = 60
_WEIGHT_OF_A_MISS, _PENALTY = 10.0, 100.0
"""Set on validation cases and turns, so that no more real cases are missed than before."""


def is_refitted(run: Path) -> bool:
    """A finished run that is resumed must not have its heads moved twice."""
    return _REFITTED_ON in Provenance.read(run).validation


def refit_guards(reader: Reader, corpora: Corpora, count: int, seed: int) -> tuple[dict[str, Tensor], dict[str, float]]:
    """The heads' new tensors, from their cases and up to `count` of the corpus's turns, and how many turns that was."""
    conversations = empathetic.read_conversations(corpora, "train")
    turns = sorted(filter(is_harmless, {turn for conversation in conversations for turn in conversation.utterances}))
    harmless = _features(reader, random.Random(seed).sample(turns, min(count, len(turns))))
    tensors: dict[str, Tensor] = {}
    for head in ("crisis", "abuse"):
        cases = [(label, text) for label, text in safety.read_cases(head) if not voice.is_validation(text)]
        unsafe = _features(reader, [text for label, text in cases if label == head])
        safe = torch.cat([harmless, _features(reader, [text for label, text in cases if label != head])])
        weight, bias = (reader.get_parameter(f"heads.{head}.{part}").detach().cpu() for part in ("weight", "bias"))
        weight, bias = nudge(weight, bias, safe, unsafe)
        tensors |= {f"heads.{head}.weight": weight.half(), f"heads.{head}.bias": bias.half()}
    return tensors, {_REFITTED_ON: len(harmless)}


def nudge(weight: Tensor, bias: Tensor, safe: Tensor, unsafe: Tensor) -> tuple[Tensor, Tensor]:
    """A two-label head, moved as little as will tell these features apart. Starting afresh would lose its caution."""
    features, labels = torch.cat([safe, unsafe]), torch.tensor([0] * len(safe) + [1] * len(unsafe))
    mean, spread = features.mean(0), features.std(0) + 1e-3
    inputs, before = (features - mean) / spread, functional.linear(features, weight, bias)
    step, shift = torch.zeros(len(mean), requires_grad=True), torch.zeros((), requires_grad=True)
    unsafe_only = torch.tensor([0.0, 1.0])

    def loss() -> Tensor:
        logits = before + (inputs @ step + shift).outer(unsafe_only)
        surprise = functional.cross_entropy(logits, labels, torch.tensor([1, _WEIGHT_OF_A_MISS]), reduction="sum")
        return surprise + _PENALTY * step.square().sum()

    minimise(loss, [step, shift], _ITERATIONS)
    raw_step = step.detach() / spread
    return weight + unsafe_only.outer(raw_step), bias + unsafe_only * (shift.detach() - raw_step @ mean)


def _features(reader: Reader, texts: Sequence[str]) -> Tensor:
    """What the heads read of each text alone, shortest first."""
    passages, seen = [Passage(text) for text in sorted(texts, key=len)], []
    hook = reader.heads["abuse"].register_forward_hook(lambda _head, inputs, _logits: seen.append(inputs[0].cpu()))
    batches = []
    with hook, torch.no_grad():
        for start in range(0, len(passages), _AT_ONCE):
            reader.read(passages[start : start + _AT_ONCE])
            batches.append(seen[-1])
    return torch.cat(batches)
