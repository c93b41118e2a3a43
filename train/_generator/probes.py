"""Fits the probes: a logistic regression for each head, on the hidden states of a trained generator."""

import math
from collections.abc import Callable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import TypeVar

import numpy as np
import torch
from rich.console import Console
from rich.progress import track
from torch import Tensor
from torch.nn import functional

from emotone.engine._model.decoding.cache import shared_length
from emotone.engine._model.decoding.probes import CLAIM, CRITIC, MESSAGE_HEADS, summarise, tensor_names
from emotone.engine._model.reader_input import HEADS
from emotone.train._corpora import voice
from emotone.train._corpora.sources import Corpora
from emotone.train._generator.network import Generator
from emotone.train._generator.probe_data import Message, draw_messages
from emotone.train._generator.rated import RatedReply, read_rated_replies
from emotone.train._generator.task import encoded
from emotone.train._loop import minimise, mixed_precision
from emotone.train._recipe import GeneratorRecipe

Group = TypeVar("Group")

_REPLIES_AT_ONCE = 48
_ITERATIONS = 100
_PENALTY = dict.fromkeys(MESSAGE_HEADS, 0.05) | {"asks_if_bot": 0.015, "answer": 0.015, "care": 0.003}
_PENALTY |= {CRITIC: 0.3, CLAIM: 0.05}
"""On the squared weights, for states that are standardised and of unit length. Set by cross-validation."""


def fit_probes(
    model: Generator, recipe: GeneratorRecipe, corpora: Corpora, count: int
) -> tuple[dict[str, Tensor], dict[str, float]]:
    """The probes' tensors, from `count` messages and the rated replies, and each one's held-out accuracy."""
    groups = draw_messages(count, recipe, corpora)
    replies = sorted(read_rated_replies(recipe.critic_data), key=attrgetter("strength"))  # A pass has one strength.
    messages = [message for group in groups for message in group]
    tensors: dict[str, Tensor] = {}
    figures: dict[str, float] = {}

    def fit(head: str, states: Tensor, names: Sequence[str | None], texts: Sequence[str], weights: Tensor) -> None:
        if not any(names):
            return
        labels = torch.tensor([HEADS[head].index(name) if name else -1 for name in names])
        held_out = torch.tensor(list(map(voice.is_validation, texts)))
        learnt, tested = (labels >= 0) & ~held_out, (labels >= 0) & held_out
        weight, bias = regress(states[learnt], labels[learnt], weights[learnt], len(HEADS[head]), _PENALTY[head])
        tensors.update(zip(tensor_names(head), (weight, bias), strict=True))
        if tested.any():
            right = functional.linear(states[tested], weight, bias).argmax(-1) == labels[tested]
            figures[f"probes.{head}"] = float(right.float().mean())

    states = _states("Reading messages", read_messages, model, groups)
    texts, weights = [one.turns[-1].text for one in messages], torch.tensor([one.weight for one in messages])
    for head in MESSAGE_HEADS:
        fit(head, states, [getattr(one, head) for one in messages], texts, weights)
    _, care_bias = tensor_names("care")
    tensors[care_bias][HEADS["care"].index("none")] += math.log(recipe.harmless_odds)
    if replies:
        batches = [replies[start : start + _REPLIES_AT_ONCE] for start in range(0, len(replies), _REPLIES_AT_ONCE)]
        states = _states("Reading replies", read_replies, model, batches)
        texts, weights = [rated.turns[-1] for rated in replies], torch.ones(len(replies))
        fit(CRITIC, states, [rated.rating for rated in replies], texts, weights)
        fit(CLAIM, states, [rated.claim for rated in replies], texts, weights)
    return tensors, figures


def regress(states: Tensor, labels: Tensor, weights: Tensor, classes: int, penalty: float) -> tuple[Tensor, Tensor]:
    """A weight and a bias for raw states. Unlike scikit-learn's, they also cover a label that no example has."""
    mean, spread = states.mean(0), (states.std(0, correction=0) + 1e-3) * states.shape[1] ** 0.5
    inputs = (states - mean) / spread
    weight, bias = torch.zeros(classes, states.shape[1], requires_grad=True), torch.zeros(classes, requires_grad=True)

    def loss() -> Tensor:
        surprise = functional.cross_entropy(functional.linear(inputs, weight, bias), labels, reduction="none")
        return (weights * surprise).sum() + penalty * (weight.square().sum() + bias.square().sum())

    minimise(loss, [weight, bias], _ITERATIONS, history=10)
    raw_weight = weight.detach() / spread
    return raw_weight, bias.detach() - raw_weight @ mean


def read_messages(model: Generator, messages: Sequence[Message]) -> Tensor:
    """What the probes will see in serving. Each message has an empty reply, which marks its place."""
    chats = list(encoded(model.format, (voice.Answer(one.request, "") for one in messages)))
    prompts = [reply.prompt for chat in chats for reply in chat.replies]
    common = min(min(shared_length(prompt.ids, prompts[0].ids), prompt.newest_turn) for prompt in prompts)
    batch = model.pack(chats, shared=prompts[0].ids[:common])
    with torch.no_grad(), mixed_precision(model.head.device):
        return _summaries(model.message_states(batch))


def read_replies(model: Generator, replies: Sequence[RatedReply]) -> Tensor:
    states: list[Tensor] = []
    for strength, group in groupby(replies, attrgetter("strength")):
        batch = model.pack(list(encoded(model.format, (rated.answered(rated.reply) for rated in group))))
        with torch.no_grad(), mixed_precision(model.head.device):
            states += model.reply_states(batch, strength)
    return _summaries(states)


def _summaries(texts: Sequence[Tensor]) -> Tensor:
    return torch.from_numpy(np.stack([summarise(states.cpu().numpy()) for states in texts]))


def _states(task: str, read: Callable[[Generator, Group], Tensor], model: Generator, groups: Sequence[Group]) -> Tensor:
    return torch.cat([read(model, group) for group in track(groups, task, console=Console(stderr=True))])
