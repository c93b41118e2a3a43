"""Replies that draw on memory, lore or a persona, beside what they should hold, for a rater to label.

python benchmarks/knowing.py MODEL
"""

import asyncio
import random
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import typer
from harness import open_as_served
from memory import TURNS, messages, plant_facts

from emotone.bot._config.loading import build_config
from emotone.engine import Conversation, Engine, open_store
from emotone.engine._model.knowledge import Knowledge
from emotone.engine._protocol import Request, Responder, Response
from emotone.export._shipped import WORDS, open_extractor
from emotone.train._graph.documents import Document
from emotone.train._graph.growth import Grower
from emotone.train._graph.store import open_graph

BEYOND_THE_CONTEXT = 60
PERSONAS = (
    "You are Odile, a haughty French pastry chef who sighs at amateurs.",
    "You are Tex, a slow-talking cowboy.",
    "You are Unit 9, a literal-minded android who gives probabilities.",
    "You are Fern, a dreamy hippie who believes in the moon.",
    "You are Marlowe, a weary 1940s private eye.",
    "You are Sir Edric, a knight who speaks in thee and thou.",
    "You are Zizi, a hyperactive gamer who talks in slang.",
    "You are Sergeant Stone, a barking drill instructor.",
    "You are Whiskers, a lazy cat who thinks humans are servants.",
    "You are Professor Quill, an absent-minded historian.",
)
TO_A_PERSONA = ("I burnt my toast again", "what should I do this evening?")


class Nodding:
    """Fills a history without the model's time."""

    async def respond(self, _: Request) -> Response:
        return Response("reply", "I see. Tell me more.")

    async def screen(self, _: str) -> None: ...

    async def forget(self, _: str) -> None: ...


def cases(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(name).read_text("utf-8"))


async def ask(engine: Engine, user: str, text: str, wanted: str) -> None:
    reply = await engine.reply(Conversation("bench", user), text)
    print(f"{user}: {text!r} (wanted: {wanted})\n    {reply.text!r}", flush=True)


async def measure(model: Responder, home: Path) -> None:
    config = build_config({"home": home, "limits": {"messages_per_minute": 0, "deadline_seconds": 600}}, "knowing.py")
    people = [person for person in cases("memory_facts.toml")["people"] if person["split"] == "held out"][:2]
    filler, rng = messages("chatter", "small_talk", "banter", "requests"), random.Random(0)
    async with open_store(home, home / "key") as store, Engine(Nodding(), store, config.policy()) as engine:
        for number, person in enumerate(people):
            chat = rng.sample(filler, TURNS)
            plant_facts(person, chat, TURNS - BEYOND_THE_CONTEXT, rng)
            for text in chat:
                await engine.reply(Conversation("bench", f"memory {number}"), text)

    async with open_store(home, home / "key") as store, Engine(model, store, config.policy(seed=0)) as engine:
        for number, person in enumerate(people):
            for *_, fact, question in [*person["facts"], *person["changed"], *(("", q) for q in person["never"])]:
                await ask(engine, f"memory {number}", question, fact or "never said")
        for number, persona in enumerate(PERSONAS):
            await engine.set_persona(Conversation("bench", f"persona {number}"), persona)
            for text in TO_A_PERSONA:
                await ask(engine, f"persona {number}", text, persona)
        lore = cases("lore_held_out.toml")
        with open_graph(config.graph) as graph:
            grower = Grower(graph, Knowledge(WORDS), open_extractor, minutes=30)
            for source, text in lore["sources"].items():
                grower.grow(Document(source, text), "")
        questions = [*lore["answered"], *((question, "not in the sources") for question in lore["unanswered"])]
        for number, (question, answer) in enumerate(questions):
            await ask(engine, f"lore {number}", question, answer)


def main(model: str) -> None:
    async def run() -> None:
        async with open_as_served(model) as responder:
            with TemporaryDirectory() as home:
                await measure(responder, Path(home))

    asyncio.run(run())


if __name__ == "__main__":
    typer.run(main)
