"""Whole replies, through the engine and its store. Run it on an idle machine.

python benchmarks/speed.py small [--users 1 --users 16] [--messages 30] [--stored 10000]
python benchmarks/speed.py small --long-chats 1
"""

import asyncio
import itertools
import os
import resource
import tempfile
import time
from collections.abc import Callable

import numpy as np
import typer

from emotone.bot import open_engine
from emotone.bot._app import open_configured_store
from emotone.bot._config.loading import load_config
from emotone.engine import Conversation, Engine
from emotone.engine._model.runtime import InferenceSession
from emotone.engine._protocol import Request, Response
from emotone.train._corpora.voice import read_chats

TURNS_PER_CHAT = 5
LATE_TURN, TURNS_TIMED = 40, 3
TARGET = "surprised"


class Stopwatch:
    """Adds up the time spent inside onnxruntime."""

    def __init__(self) -> None:
        self.seconds = 0.0
        for name in ("run", "run_with_iobinding"):
            setattr(InferenceSession, name, self._timed(getattr(InferenceSession, name)))

    def _timed(self, function: Callable[..., object]) -> Callable[..., object]:
        def timed(*arguments: object) -> object:
            started = time.perf_counter()
            result = function(*arguments)
            self.seconds += time.perf_counter() - started
            return result

        return timed


class Users:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._names, self._texts = engine, itertools.count(), itertools.cycle(held_out_messages())
        self.failures = 0

    async def chat(self, turns: int, emotion: str | None = None) -> list[float]:
        """A new user's waits. They write again as soon as they are answered."""
        conversation, waits = Conversation("bench", str(next(self._names))), []
        while len(waits) < turns:
            started = time.perf_counter()
            reply = await self._engine.reply(conversation, next(self._texts), emotion=emotion)
            self.failures += reply.kind == "error"
            if reply.kind in ("reply", "error"):  # A guard's answer is quick, and would flatter the figures.
                waits.append(time.perf_counter() - started)
        return waits

    async def early_and_late(self, number: int) -> list[list[float]]:
        """The waits of a new chat and of a stored long one, for the same messages, once a reply has cached each."""
        waits = []
        while len(waits) <= TURNS_TIMED:
            text, pair = next(self._texts), []
            for name in ("short", "long"):
                started = time.perf_counter()
                if (await self._engine.reply(Conversation(name, str(number)), text)).kind == "reply":
                    pair.append(time.perf_counter() - started)
            if len(pair) == 2:
                waits.append(pair)
        return waits[1:]

    async def crowd(self, users: int, messages: int, emotion: str | None) -> list[float]:
        async def seat(turns: int) -> list[float]:
            lengths = [min(TURNS_PER_CHAT, turns - done) for done in range(0, turns, TURNS_PER_CHAT)]
            return [wait for length in lengths for wait in await self.chat(length, emotion)]

        seats = await asyncio.gather(*(seat(max(1, messages // users)) for _ in range(users)))
        return [wait for waits in seats for wait in waits]


def held_out_messages() -> list[str]:
    return [chat.exchanges[0].user for chat in read_chats(["test"])]


async def fill_store(name: str, conversations: int, turns: int) -> None:
    """Through the engine, with written replies in place of a model's."""
    replies = {chat.exchanges[0].user: chat.exchanges[0].continuation for chat in read_chats(["test"])}

    class Script:
        async def respond(self, request: Request) -> Response:
            return Response("reply", replies[request.turns[-1].text], user_emotion="neutral", reply_emotion="neutral")

        async def screen(self, text: str) -> None:
            return None

    config = load_config(None)
    async with open_configured_store(config) as store, Engine(Script(), store, config.policy(None)) as engine:
        for number, text in zip(range(conversations * turns), itertools.cycle(reversed(replies))):
            if (await engine.reply(Conversation(name, str(number // turns)), text)).kind != "reply":
                raise RuntimeError("A conversation was not stored.")


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


async def measure(crowds: list[int], messages: int, long_chats: int) -> None:
    inside, started = Stopwatch(), time.perf_counter()
    async with open_engine() as engine:
        print(f"ready in {time.perf_counter() - started:.1f} s")
        people = Users(engine)
        if crowds:
            await people.crowd(1, 2, TARGET)
        for users, emotion in itertools.product(crowds, (None, TARGET)):
            inside.seconds, people.failures, started = 0, 0, time.perf_counter()
            waits = await people.crowd(users, messages, emotion)
            seconds, (median, slow) = time.perf_counter() - started, np.percentile(waits, [50, 95])
            outside = f", {1 - inside.seconds / seconds:.1%} outside onnxruntime" if users == 1 else ""
            print(
                f"{users} users, target {emotion}: {len(waits)} replies, {people.failures} failed, "
                f"median {median:.3f} s, 95th percentile {slow:.3f} s, {len(waits) / seconds:.2f} a second, "
                f"peak memory {peak_gigabytes():.2f} GB{outside}",
                flush=True,
            )
        if long_chats:
            early, late = np.median([await people.early_and_late(number) for number in range(long_chats)], (0, 1))
            print(f"from turn 2: {early:.3f} s, from turn {LATE_TURN}: {late:.3f} s, {late / early:.2f} times")


def main(model: str, users: list[int] | None = None, messages: int = 30, long_chats: int = 0, stored: int = 0) -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(EMOTONE_CACHE=str(load_config(None).bundles), EMOTONE_HOME=home, EMOTONE_MODEL__NAME=model)
        os.environ.update(EMOTONE_LIMITS__MESSAGES_PER_MINUTE="0", EMOTONE_LIMITS__DEADLINE_SECONDS="600")
        asyncio.run(fill_store("stored", stored, turns=1))
        asyncio.run(fill_store("long", long_chats, turns=LATE_TURN - 2))
        asyncio.run(measure(users or ([] if long_chats else [1]), messages, long_chats))


if __name__ == "__main__":
    typer.run(main)
