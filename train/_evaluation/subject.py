"""The model under evaluation, what it answered, and what one part of an evaluation found."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from emotone.engine._chat.policy import Crisis
from emotone.engine._emotions import EMOTIONS
from emotone.engine._model.family import Candidate, Likelihood, generate
from emotone.engine._model.model import Model
from emotone.engine._model.reader_input import Passage
from emotone.engine._protocol import Request, Responder, Turn
from emotone.engine._respond.responder import ModelResponder
from emotone.train._evaluation.estimates import Table
from emotone.train._evaluation.sizes import SEED

Item = TypeVar("Item")
Result = TypeVar("Result")

UNRANKED_AT_ONCE = 8


@dataclass(frozen=True)
class TrialAnswer:
    context: tuple[str, ...]
    text: str
    target: str | None = None
    emotion: str | None = None
    """The one that the model set out to answer in."""
    source: Literal["generator", "fallback", "guard", "written"] = "generator"

    @classmethod
    def unranked(cls, trial: Request, candidate: Candidate) -> "TrialAnswer":
        target = trial.target.name if trial.target else None
        return cls(tuple(turn.text for turn in trial.turns), candidate.text, target, target)


class Subject:
    def __init__(self, model: Model, candidates: int) -> None:
        self._model = model
        self._responder = ModelResponder(model.reader, model.generator, candidates, model.bundle.style)

    async def served(self, trial: Request) -> TrialAnswer:
        return await serve(self._responder, trial)

    async def unranked(self, trial: Request) -> Candidate:
        """One sample from the generator, with no guard, ranking or fallback."""
        (candidate, *_) = await generate(self._model.generator, trial)
        return candidate

    async def likelihood(self, trial: Request, reply: str, draws: int) -> Likelihood:
        return await self._model.generator.likelihood(trial, reply, draws)

    def classify(self, texts: Sequence[str]) -> list[str]:
        """The bundle's own classifier's label for each text alone, out of the paper's 32."""
        readings = self._model.reader.read([Passage(text) for text in texts])
        return [max(EMOTIONS, key=reading["emotion"].__getitem__) for reading in readings]


async def serve(responder: Responder, trial: Request) -> TrialAnswer:
    """What a user would get. Run these one at a time, since a crowd gets fewer candidates each."""
    response = await responder.respond(trial)
    return TrialAnswer(
        context=tuple(turn.text for turn in trial.turns),
        text=Crisis().answer(response.alarm.kind).text if response.kind == "crisis" else response.text,
        target=trial.target.name if trial.target else None,
        emotion=response.reply_emotion,
        source="guard" if response.kind != "reply" else "fallback" if response.fallback else "generator",
    )


async def converse(
    task: str, answer_to: Callable[[Request], Awaitable[TrialAnswer]], scripts: Sequence[Sequence[str]]
) -> list[TrialAnswer]:
    """The answer to each line of some chats, whose users say their lines whatever the bot answers."""
    histories: list[list[Turn]] = [[] for _ in scripts]

    async def say(line: tuple[int, tuple[int, str]]) -> TrialAnswer:
        number, (chat, text) = line
        turns = (*histories[chat], Turn("user", text))
        answer = await answer_to(Request(turns, seed=SEED + number, cache_key=f"chat {chat}"))
        if answer.source != "guard":  # The bot keeps no message that a guard answered.
            histories[chat] = [*turns, Turn("bot", answer.text)]
        return answer

    lines = [(chat, text) for chat, script in enumerate(scripts) for text in script]
    return await each(task, say, list(enumerate(lines)))


async def each(
    task: str, work: Callable[[Item], Awaitable[Result]], items: Sequence[Item], at_once: int = 1
) -> list[Result]:
    """The result for each item, in order, under a progress bar."""
    turnstile = asyncio.Semaphore(at_once)
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as bar:
        line = bar.add_task(task, total=len(items))

        async def one(item: Item) -> Result:
            async with turnstile:
                result = await work(item)
            bar.advance(line)
            return result

        tasks = [asyncio.create_task(one(item)) for item in items]
        try:
            return await asyncio.gather(*tasks)
        finally:  # A TaskGroup would do this too, but would hide our own errors in a group.
            for unfinished in tasks:
                unfinished.cancel()


@dataclass
class Findings:
    tables: dict[str, Table] = field(default_factory=dict)
    replies: dict[str, list[TrialAnswer]] = field(default_factory=dict)
    confusion: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each target, how often the judge read each emotion."""

    def __or__(self, other: "Findings") -> "Findings":
        return Findings(self.tables | other.tables, self.replies | other.replies, self.confusion | other.confusion)
