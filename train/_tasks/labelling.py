"""Labels the corpus's replies with our classifier, as the CVAE-Transformer paper does."""

import random

import torch

from emotone.engine._emotions import LABELS
from emotone.engine._inference.reader_input import Passage
from emotone.train._corpora import empathetic
from emotone.train._corpora.voice import Chat, Exchange
from emotone.train._materials import Materials
from emotone.train._restore import restore_reader

_CANDIDATES_PER_REPLY = 3
_BATCH = 32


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
