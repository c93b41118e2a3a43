"""Model-written, model-labelled messages for the reader alone: follow-ups, implied news and dialogue acts."""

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
    rows = [row for path in sorted(DATA.glob("readings/*.tsv")) for row in path.read_text("utf-8").splitlines()]
    return [LabelledMessage(*row.split("\t")) for row in rows]
