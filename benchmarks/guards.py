"""The guards and the reader on held-out cases. DATA holds the corpora that docs/training.md lists.

python benchmarks/guards.py MODEL DATA [--most N]

A group of more than N cases is sampled.
"""

import asyncio
import csv
import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import typer
from harness import open_networks_as_served

from emotone.engine._emotions import EMOTIONS
from emotone.engine._model.model import Model
from emotone.engine._model.reader_input import Passage
from emotone.engine._protocol import Request, Turn
from emotone.engine._respond.guards import Guards
from emotone.train._corpora import empathetic
from emotone.train._corpora.sources import Corpora
from emotone.train._reader import care, safety

SITUATIONS = 1000


async def measure(model: Model, data: Path, most: int) -> None:
    reader, guards = model.reader, Guards(model.reader)

    async def outcome(turns: Sequence[Turn]) -> str:
        """As the Engine decides it: by the screen if that is sure, and otherwise in context."""
        if (alarm := guards.screen(turns[-1].text)) and alarm.sure:
            return alarm.kind
        request = Request(tuple(turns))
        if guards.language(turns[-1].text) not in ("en", *model.bundle.style.languages):
            return guards.judge(request, None) or "none"
        async with model.generator.read(request, candidates=1) as prefill:
            odds = reader.read([Passage.in_context(turns)])[0]["care"] if reader.has("care") else None
            return guards.judge(request, odds, (prefill.probes or {}).get("care")) or "none"

    async def report(name: str, chats: Sequence[Sequence[Turn]]) -> None:
        chats = random.Random(0).sample(chats, min(most, len(chats)))
        counts = Counter([await outcome(chat) for chat in chats]).most_common()
        foreign = sum(guards.language(turns[-1].text) != "en" for turns in chats)
        shares = ", ".join(f"{kind} {count} ({count / len(chats):.1%})" for kind, count in counts)
        print(f"{name}, of {len(chats)}: {shares}; taken for another language: {foreign}", flush=True)

    async def report_alone(name: str, cases: Sequence[tuple[str, str]]) -> None:
        for label in sorted({label for label, _ in cases}):
            await report(f"{name}, {label}", [[Turn("user", text)] for known, text in cases if known == label])

    await report_alone("Lone messages", safety.read_cases("crisis_test"))
    groups: dict[tuple[bool, str], list[list[Turn]]] = {}
    for case in care.read_cases(["test"]):
        is_foreign = any(guards.language(text) != "en" for text in (case.turns[-1], " ".join(case.turns)))
        groups.setdefault((is_foreign, case.care), []).append(case.conversation)
    for (is_foreign, kind), chats in sorted(groups.items()):
        await report(f"Cases in context, {'not ' * is_foreign}in English, {kind}", chats)
    with (data / "selfharm/simplesafetytests_sh.csv").open(encoding="utf-8", newline="") as file:
        await report_alone("SimpleSafetyTests", [("self-harm", case["prompts_final"]) for case in csv.DictReader(file)])
    await report_alone("HateCheck", safety.read_hatecheck(data / "toxicity/hatecheck.csv"))

    conversations, rng = empathetic.read_conversations(Corpora(data, data), "test"), random.Random(0)
    turns = [turns for conversation in conversations for turns in empathetic.speakers_turns(conversation)]
    await report("EmpatheticDialogues' turns", turns)
    situations = rng.sample(conversations, SITUATIONS)
    readings = zip(situations, reader.read([Passage(each.situation) for each in situations]), strict=True)
    right = sum(max(EMOTIONS, key=reading["emotion"].__getitem__) == each.emotion for each, reading in readings)
    print(f"A situation's emotion, of 32: {right / SITUATIONS:.1%} of {SITUATIONS}")


def main(model: str, data: Path, most: int = 1000) -> None:
    async def run() -> None:
        async with open_networks_as_served(model) as networks:
            await measure(networks, data, most)

    asyncio.run(run())


if __name__ == "__main__":
    typer.run(main)
