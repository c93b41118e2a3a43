"""Samples a generator's unranked candidates. Once rated, they are the critic's data in train/data/critic.

python benchmarks/candidates.py BUNDLE candidates.jsonl --messages 500
"""

import asyncio
import json
import random
from pathlib import Path

import typer

from emotone.engine._emotions import EMOTIONS, Target
from emotone.engine._inference.batch import Batch
from emotone.engine._inference.bundle import Bundle
from emotone.engine._inference.generator import Generator
from emotone.engine._inference.job import GenerationRequest
from emotone.engine._options import InferenceOptions
from emotone.engine._protocol import Turn
from emotone.engine._responding.plan import Plan
from emotone.train._corpora import voice

CANDIDATES = 4
AT_ONCE = 3
NATURAL_SHARE = 0.35
LONGEST_HISTORY = 5


def main(bundle: Path, out: Path, messages: int = 500, seed: int = 0, threads: int | None = None) -> None:
    rng = random.Random(seed)
    chats = voice.read_chats(voice.training_names())
    contexts = [(turns, item.natural) for chat in chats for turns, item in chat.walk() if len(turns) <= LONGEST_HISTORY]
    trials = [
        (turns, natural if natural and rng.random() < NATURAL_SHARE else rng.choice(EMOTIONS))
        for turns, natural in rng.sample(contexts, messages)
    ]
    batch = Batch(Bundle.open(bundle), InferenceOptions(threads=threads), "cpu", "int8")
    asyncio.run(_sample(Generator(batch), trials, out))


async def _sample(generator: Generator, trials: list[tuple[tuple[Turn, ...], str]], out: Path) -> None:
    turnstile = asyncio.Semaphore(AT_ONCE)

    async def sample(seed: int, turns: tuple[Turn, ...], emotion: str) -> None:
        mix = Plan(Target((emotion,)), "chosen").mix
        async with turnstile:
            candidates = await generator.generate(GenerationRequest(turns, mix, candidates=CANDIDATES, seed=seed))
        for candidate in {candidate.text: candidate for candidate in candidates if candidate.finished}.values():
            row = {"turns": [turn.text for turn in turns], "emotion": emotion, "reply": candidate.text}
            print(json.dumps(row), file=file, flush=True)

    with out.open("w", encoding="utf-8") as file:
        await asyncio.gather(*(sample(seed, *trial) for seed, trial in enumerate(trials)))
    await generator.close()


if __name__ == "__main__":
    typer.run(main)
