"""Fits the probes: a logistic regression for each head, on the hidden states of a trained generator."""

import random
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import torch
from rich.console import Console
from rich.progress import track
from torch import Tensor
from torch.nn import functional

from emotone.engine._inference.probes import PROBE_TENSORS
from emotone.engine._inference.reader_input import HEADS
from emotone.engine._options import InferenceOptions
from emotone.engine._protocol import Turn
from emotone.train._corpora import empathetic, readings, voice
from emotone.train._corpora.sources import Corpora
from emotone.train._loop import mixed_precision
from emotone.train._models.generator import Generator
from emotone.train._models.packing import EncodedChat, EncodedReply, PackedBatch
from emotone.train._recipe import GeneratorRecipe
from emotone.train._tasks.curricula import stitched

_MESSAGES_AT_ONCE = 24
_PENALTY = 0.015
"""On the squared weights of states that are standardised and of unit length. Set by cross-validation."""
_ITERATIONS = 100


class Message(NamedTuple):
    turns: Sequence[Turn]
    emotion: str | None
    next_emotion: str | None = None
    news: str | None = None


def fit_probes(
    model: Generator, recipe: GeneratorRecipe, corpora: Corpora, count: int
) -> tuple[dict[str, Tensor], dict[str, float]]:
    """The probes' tensors, and each one's accuracy on held-out messages."""
    messages = _draw_messages(recipe, corpora, count)
    batches = [messages[start : start + _MESSAGES_AT_ONCE] for start in range(0, len(messages), _MESSAGES_AT_ONCE)]
    states = torch.cat([_read(model, batch) for batch in track(batches, "Probing", console=Console(stderr=True))])
    held_out = torch.tensor([voice.is_validation(message.turns[0].text) for message in messages])
    tensors: dict[str, Tensor] = {}
    figures = {}
    for head, names in PROBE_TENSORS.items():
        numbers = {label: number for number, label in enumerate(HEADS[head])}
        labels = torch.tensor([numbers.get(getattr(message, head), -1) for message in messages])
        learnt, tested = (labels >= 0) & ~held_out, (labels >= 0) & held_out
        weight, bias = regress(states[learnt], labels[learnt], len(numbers))
        tensors |= dict(zip(names, (weight, bias), strict=True))
        if tested.any():
            right = functional.linear(states[tested], weight, bias).argmax(-1) == labels[tested]
            figures[f"probes.{head}"] = float(right.float().mean())
    return tensors, figures


def regress(states: Tensor, labels: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """A weight and a bias for raw states. Unlike scikit-learn's, they also cover a label that no message has."""
    mean, spread = states.mean(0), (states.std(0, correction=0) + 1e-3) * states.shape[1] ** 0.5
    inputs = (states - mean) / spread
    weight, bias = torch.zeros(classes, states.shape[1], requires_grad=True), torch.zeros(classes, requires_grad=True)
    optimizer = torch.optim.LBFGS([weight, bias], max_iter=_ITERATIONS, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        surprise = functional.cross_entropy(functional.linear(inputs, weight, bias), labels, reduction="sum")
        total = surprise + _PENALTY * (weight.square().sum() + bias.square().sum())
        torch.autograd.backward(total)
        return total

    optimizer.step(loss)  # type: ignore[no-untyped-call]
    raw_weight = weight.detach() / spread
    return raw_weight, bias.detach() - raw_weight @ mean


def _draw_messages(recipe: GeneratorRecipe, corpora: Corpora, count: int) -> list[Message]:
    """Half are in chats that no network has learnt. The rest bring hard news, long chats and the rarer emotions."""
    rng, sixth = random.Random(recipe.seed), count // 6
    chats = voice.read_chats(recipe.dialogues or voice.training_names())
    lone = [message for message in readings.read_messages() if not message.earlier]
    situations = list(empathetic.read_conversations(corpora, "train"))
    for source in (chats, lone, situations):
        rng.shuffle(source)
    exchanges = chain.from_iterable(chat.walk() for chat in stitched(chats, rng))
    return [
        *(
            Message(chat.conversation, chat.feels, chat.natural, chat.news)
            for chat in readings.read_chats()[: 3 * sixth]
        ),
        *(Message(turns, said.feels, said.natural, said.news) for turns, said in islice(exchanges, sixth)),
        *(Message([Turn("user", said.text)], said.feels, said.natural, said.news) for said in lone[:sixth]),
        *(Message([Turn("user", told.situation)], told.emotion) for told in situations[:sixth]),
    ]


def _read(model: Generator, messages: Sequence[Message]) -> Tensor:
    device = model.backbone.device
    with torch.no_grad(), mixed_precision(device):
        return model.prompt_states(PackedBatch(list(_encoded(model, messages)), model.format.slot, device)).cpu()


def _encoded(model: Generator, messages: Sequence[Message]) -> Iterator[EncodedChat]:
    """A chat's messages share one pass over its history. Each has an empty reply, which marks its place."""
    history: list[int] = []
    places: list[EncodedReply] = []
    for message in messages:
        prompt, newest_turn = model.format.prompt(message.turns, InferenceOptions.context_tokens)
        if prompt[: len(history)] != history:
            yield EncodedChat(history, places)
            places = []
        history = prompt
        places.append(EncodedReply(len(prompt), newest_turn, 0, [model.format.end]))
    yield EncodedChat(history, places)
