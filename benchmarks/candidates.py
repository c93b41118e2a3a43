"""Samples a generator's unranked candidates. Once rated, they are the data in train/data/critic.

python benchmarks/candidates.py MODEL candidates.jsonl DIALOGUES... --messages 500

Name dialogues that it has not learnt: on the others it makes too few mistakes to learn from.
"""

import asyncio
import json
import random
from functools import partial
from pathlib import Path

import typer
from harness import open_networks_as_served

from emotone.engine._emotions import EMOTIONS, Target
from emotone.engine._inference.family import Family
from emotone.engine._inference.job import GenerationRequest
from emotone.engine._responding.plan import Plan
from emotone.train._corpora import voice
from emotone.train._evaluation.subject import Trial, each

CANDIDATES = 4
NATURAL_SHARE = 0.3
LONGEST_HISTORY = 5


def main(model: str, out: Path, dialogues: list[str], messages: int = 500, seed: int = 0, at_once: int = 2) -> None:
    rng, chats = random.Random(seed), voice.read_chats(dialogues)
    contexts = [(turns, item.natural) for chat in chats for turns, item in chat.walk() if len(turns) <= LONGEST_HISTORY]
    trials = []
    for number, (turns, natural) in enumerate(rng.sample(contexts, min(messages, len(contexts)))):
        unprompted = natural and rng.random() < NATURAL_SHARE
        target = Target((natural,), intensity=2) if unprompted else Target((rng.choice(EMOTIONS),))
        trials.append(Trial(turns, seed + number, target))
    rows = asyncio.run(sample_all(model, trials, at_once))
    out.write_text("".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows), encoding="utf-8")


async def sample_all(model: str, trials: list[Trial], at_once: int) -> list[dict[str, object]]:
    async with open_networks_as_served(model) as networks:
        groups = await each("Sampling", partial(sample, networks.generator), trials, at_once)
    return [row for group in groups for row in group]


async def sample(generator: Family, trial: Trial) -> list[dict[str, object]]:
    plan = Plan(trial.target, "chosen")
    found = await generator.generate(GenerationRequest(trial.turns, plan.mix, plan.guidance, CANDIDATES, trial.seed))
    context = {"turns": [turn.text for turn in trial.turns], "emotion": trial.target.name}
    scores = {candidate.text: candidate.log_probability for candidate in found if candidate.finished}
    return [context | {"reply": text, "log_probability": round(score, 2)} for text, score in scores.items()]


if __name__ == "__main__":
    typer.run(main)
