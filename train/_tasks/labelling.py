"""Labels replies with our classifier, as the CVAE-Transformer paper does."""

import functools
import random
from collections.abc import Sequence

import torch

from emotone.engine._emotions import LABELS
from emotone.engine._inference.reader_input import Passage
from emotone.train._corpora import empathetic
from emotone.train._corpora.voice import UNLABELLED, Chat, Exchange
from emotone.train._materials import Materials
from emotone.train._models.adapter import merge_adapter
from emotone.train._restore import restore_reader

_CANDIDATES_PER_REPLY = 3
_BATCH = 32


class Labeller:
    """The shipped reader, choosing among some labels for each reply on its own."""

    def __init__(self, materials: Materials, choices: Sequence[str]) -> None:
        self._device, self._choices = materials.device, choices
        self._reader = restore_reader(materials.shipped["reader"], materials.words).to(self._device)
        merge_adapter(self._reader)
        self._label_alone = functools.cache(lambda reply: self.label([reply])[0])

    def label(self, replies: Sequence[str]) -> list[str]:
        with torch.no_grad(), torch.autocast(self._device.type, enabled=False):
            scores = self._reader.read([Passage(reply) for reply in replies])["emotion"]
        best = scores[:, [LABELS.index(choice) for choice in self._choices]].argmax(-1)
        return [self._choices[index] for index in best.tolist()]

    def complete(self, chat: Chat) -> Chat:
        """The chat, with a label for each reply that had none."""
        exchanges = [
            Exchange.of(exchange.user, reply, self._label_alone(reply))
            if (reply := exchange.replies.get(UNLABELLED))
            else exchange
            for exchange in chat.exchanges
        ]
        return Chat(exchanges=exchanges)


def labelled_corpus(materials: Materials, count: int, seed: int) -> list[Chat]:
    """`count` usable replies. The labels are noisy, so only the surest of a larger sample are kept."""
    openings = list(empathetic.usable_openings(empathetic.read_conversations(materials.corpora, "train")))
    openings = random.Random(seed).sample(openings, min(len(openings), _CANDIDATES_PER_REPLY * count))
    reader = restore_reader(materials.shipped["reader"], materials.words)
    labelled: list[tuple[float, Chat]] = []
    for start in range(0, len(openings), _BATCH):
        batch = openings[start : start + _BATCH]
        with torch.no_grad():
            scores = reader.read([Passage(reply) for _, reply in batch])["emotion"]
        for (message, reply), row in zip(batch, scores, strict=True):
            exchange = Exchange(user=message, replies={LABELS[row.argmax()]: reply})
            labelled.append((float(row.max()), Chat(exchanges=[exchange])))
    labelled.sort(key=lambda pair: -pair[0])
    return [chat for _, chat in labelled[:count]]
