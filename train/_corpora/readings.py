"""Model-written, model-labelled messages that have no reply: follow-ups, implied news and dialogue acts."""

from typing import NamedTuple

from pydantic import BaseModel

from emotone.engine._protocol import Turn
from emotone.train._corpora.shipped import DATA, read_rows
from emotone.train._corpora.voice import Label, News


class LabelledMessage(NamedTuple):
    earlier: str
    """The same user's message before it, if any."""
    text: str
    feels: str
    natural: str
    news: str
    act: str

    def as_chat(self) -> "LabelledChat":
        return LabelledChat.model_validate(self._asdict() | {"turns": [self.text]})


class Prompted(BaseModel):
    turns: list[str]
    """The user's and the bot's, in turn, ending with the message."""

    @property
    def conversation(self) -> list[Turn]:
        return [Turn("bot" if number % 2 else "user", text) for number, text in enumerate(self.turns)]


class LabelledChat(Prompted):
    feels: Label
    natural: Label
    news: News


def read_chats() -> list[LabelledChat]:
    """Those that have no act."""
    return read_rows(LabelledChat, "probes", "messages")


def read_messages() -> list[LabelledMessage]:
    rows = [row for path in sorted(DATA.glob("readings/*.tsv")) for row in path.read_text("utf-8").splitlines()]
    return [LabelledMessage(*row.split("\t")) for row in rows]
