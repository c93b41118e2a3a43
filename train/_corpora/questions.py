"""Model-written questions, with what does and does not answer them. They teach the finder, and a probe."""

from typing import Literal

from pydantic import BaseModel

from emotone.train._corpora.readings import Prompted
from emotone.train._corpora.shipped import read_rows


class Fact(BaseModel, frozen=True):
    question: str
    answer: str
    near: str
    """On the same subject, but no answer."""


class LoneQuestion(BaseModel):
    question: str
    unknown: bool
    """Common knowledge does not answer it."""


class QuizzedChat(Prompted):
    """A chat, which ends with the bot's turn, and messages that could each come next."""

    persona: str = ""
    told: list[str]
    untold: list[str]
    common: list[str]


def read_facts(kind: Literal["memory", "lore", "remarks"]) -> list[Fact]:
    """A remark asks nothing of the past, and its `answer` is what a friend would remember on hearing it."""
    return read_rows(Fact, "questions", kind)


def read_lone_questions() -> list[LoneQuestion]:
    return read_rows(LoneQuestion, "questions", "lone")


def read_quizzed_chats() -> list[QuizzedChat]:
    return read_rows(QuizzedChat, "questions", "chats")
