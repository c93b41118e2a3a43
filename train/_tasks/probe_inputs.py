"""Runs a trained generator over messages and rated replies, for the states that its probes will see when it serves."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from emotone.engine._emotions import LABELS
from emotone.engine._inference.probes import summarise
from emotone.engine._options import InferenceOptions
from emotone.train._corpora.critic import RatedReply
from emotone.train._corpora.probed import Message
from emotone.train._loop import mixed_precision
from emotone.train._models.generator import Generator
from emotone.train._models.packing import EncodedChat, EncodedReply, PackedBatch
from emotone.train._tasks.objective import emotion_mix


def read_messages(model: Generator, messages: Sequence[Message]) -> Tensor:
    device = model.backbone.device
    with torch.no_grad(), mixed_precision(device):
        return model.prompt_states(PackedBatch(list(_chats(model, messages)), model.format.slot, device)).cpu()


def read_replies(model: Generator, replies: Sequence[RatedReply]) -> Tensor:
    """A reply that is the start of another, as a shortened one is, takes its states from that one."""
    chats, places = [], []
    wholes_so_far, device = 0, model.backbone.device
    for _, (first, *others) in groupby(replies, lambda rated: (rated.turns, rated.emotion)):
        texts = [tuple(model.format.encode(rated.reply)) for rated in (first, *others)]
        longest = [max((other for other in texts if other[: len(ids)] == ids), key=len) for ids in texts]
        wholes = list(dict.fromkeys(longest))
        places += [(wholes_so_far + wholes.index(whole), len(ids)) for ids, whole in zip(texts, longest, strict=True)]
        wholes_so_far += len(wholes)
        prompt, newest_turn = model.format.prompt(first.conversation, InferenceOptions.context_tokens)
        label = LABELS.index(first.emotion)
        encoded = [EncodedReply(len(prompt), newest_turn, label, [*whole, model.format.end]) for whole in wholes]
        chats.append(EncodedChat(prompt, encoded))
    batch = PackedBatch(chats, model.format.slot, device)
    with torch.no_grad(), mixed_precision(device):
        states = model.middle_states(batch, emotion_mix(batch.labels, dropout=0))
    return torch.from_numpy(np.stack([summarise(states[whole][:length].cpu().numpy()) for whole, length in places]))


def _chats(model: Generator, messages: Sequence[Message]) -> Iterator[EncodedChat]:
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
