"""Labels replies with our classifier, as the CVAE-Transformer paper does."""

import functools
import math
from collections.abc import Sequence

import torch
from torch import Tensor

from emotone.engine._emotions import LABELS
from emotone.engine._model.reader_input import Passage
from emotone.train._adapter import merge_adapter
from emotone.train._corpora.voice import UNLABELLED, Chat, Exchange
from emotone.train._materials import Materials
from emotone.train._reader.network import Reader
from emotone.train._restore import restore_reader

_BATCH = {"cpu": 32, "cuda": 256}


class Labeller:
    """The shipped reader, choosing among some labels for each reply on its own."""

    def __init__(self, materials: Materials, choices: Sequence[str]) -> None:
        self._reader, self._choices = _shipped_reader(materials), choices
        self._label_alone = functools.cache(lambda reply: self.label([reply])[0])

    def label(self, replies: Sequence[str], share: float = 1) -> list[str]:
        """Each label goes to the `share` of its replies that show it most clearly. The rest stay unlabelled."""
        scores, best = _scores(self._reader, replies)[:, list(map(LABELS.index, self._choices))].max(-1)
        labels = [UNLABELLED] * len(replies)
        for index, choice in enumerate(self._choices):
            rows = (best == index).nonzero()[:, 0]
            for row in rows[scores[rows].topk(math.ceil(share * len(rows))).indices]:
                labels[row] = choice
        return labels

    def complete(self, chat: Chat) -> Chat:
        """The chat, with a label for each reply that had none."""
        exchanges = [
            Exchange.of(exchange.user, reply, self._label_alone(reply))
            if (reply := exchange.replies.get(UNLABELLED))
            else exchange
            for exchange in chat.exchanges
        ]
        return chat.model_copy(update={"exchanges": exchanges})


def _shipped_reader(materials: Materials) -> Reader:
    reader = restore_reader(materials.shipped["reader"], materials.words).to(materials.device)
    merge_adapter(reader)
    return reader


def _scores(reader: Reader, replies: Sequence[str]) -> Tensor:
    """Each label's log-probability for each reply, on the host. Replies of similar lengths are read together."""
    device = reader.backbone.device.type
    order = torch.tensor([len(reply) for reply in replies]).argsort(stable=True)
    with torch.no_grad(), torch.autocast(device, enabled=False):
        batches = (
            [Passage(replies[number]) for number in batch.tolist()] for batch in torch.split(order, _BATCH[device])
        )
        return torch.cat([reader.read(batch)["emotion"] for batch in batches]).cpu()[order.argsort()]
