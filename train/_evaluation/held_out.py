"""The voice's test messages and their written replies, which no model learns from."""

import random

from emotone.train._corpora.voice import Exchange, read_chats
from emotone.train._evaluation.sizes import SEED


def held_out_exchanges() -> list[Exchange]:
    exchanges = [chat.exchanges[0] for chat in read_chats(["test"])]
    random.Random(SEED).shuffle(exchanges)
    return exchanges
