"""Samples a generator's unranked candidates. Once rated, they are the data in train/data/critic.

python benchmarks/candidates.py MODEL messages.txt candidates.jsonl

A line of messages.txt is a chat that ends with the user, with " || " between its turns. Give messages that the
generator has not learnt: on the others it makes too few mistakes to learn from.
"""

import asyncio
import json
import random
from dataclasses import replace
from functools import partial
from pathlib import Path

import typer
from harness import open_networks_as_served

from emotone.engine._emotions import EMOTIONS, Target
from emotone.engine._model.prompt import Style
from emotone.engine._protocol import Request
from emotone.engine._respond.responder import ModelResponder
from emotone.train._corpora.empathetic import as_turns
from emotone.train._evaluation.subject import each

CANDIDATES = 4
UNPROMPTED_SHARE = 0.3


def main(model: str, messages: Path, out: Path, seed: int = 0, at_once: int = 2) -> None:
    rng, requests = random.Random(seed), []
    for line in filter(None, messages.read_text(encoding="utf-8-sig").splitlines()):
        target = None if rng.random() < UNPROMPTED_SHARE else Target((rng.choice(EMOTIONS),))
        requests.append(Request(as_turns(line.split(" || ")), target, seed=rng.getrandbits(31)))
    rows = asyncio.run(sample_all(model, requests, at_once))
    out.write_text("".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows), encoding="utf-8")


async def sample_all(name: str, requests: list[Request], at_once: int) -> list[dict[str, object]]:
    async with open_networks_as_served(name) as model:
        responder = ModelResponder(model.reader, model.generator, CANDIDATES, model.bundle.style)
        groups = await each("Sampling", partial(sample, responder, model.bundle.style), requests, at_once)
    return [row for group in groups for row in group]


async def sample(responder: ModelResponder, style: Style, request: Request) -> list[dict[str, object]]:
    # As on a retry, it then waits for every candidate.
    perception, _, plan, candidates = await responder.draft(replace(request, avoid=("",)))
    steering = plan.steering(request, perception, style)
    context = {
        "turns": [turn.text for turn in request.turns],
        "emotion": plan.target.name,
        "intensity": plan.target.intensity,
        "strength": steering.strength(style),
        "cues": steering.cues,
    }
    return [
        context | {"reply": found.text, "log_probability": round(found.log_probability, 2)}
        for found in {candidate.text: candidate for candidate in candidates if candidate.text}.values()
    ]


if __name__ == "__main__":
    typer.run(main)
