"""Model-written, model-labelled messages for the reader alone: follow-ups, implied news and dialogue acts."""

import csv
from typing import NamedTuple

from emotone.train._corpora.voice import DATA


class LabelledMessage(NamedTuple):
    earlier: str
    """The same user's message before it, if any."""
    text: str
    feels: str
    natural: str
    news: str
    act: str


def read_messages() -> list[LabelledMessage]:
    with (DATA / "readings" / "messages.tsv").open(encoding="utf-8", newline="") as file:
        return [LabelledMessage(*row) for row in csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE)]
