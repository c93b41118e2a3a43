"""Do the replies make sense? Writes a model's replies to the held-out messages as a sheet, and scores a rated one.

python benchmarks/replies.py write small small.jsonl
python benchmarks/replies.py score small.jsonl ratings.tsv
"""

import asyncio
import csv
import json
import random
import re
from collections import Counter, defaultdict
from itertools import cycle, pairwise
from pathlib import Path

import typer
from harness import open_as_served

from emotone.engine._emotions import EMOTIONS, Target
from emotone.engine._protocol import Request, Turn
from emotone.train._corpora.voice import read_chats

WORST_TARGETS = ["joyful", "excited", "angry", "furious", "disgusted", "disappointed", "ashamed", "jealous", "proud"]
AT_ONCE = 2

app = typer.Typer(add_completion=False)


@app.command()
def write(model: str, sheet: Path, messages: int = 220, worst: int = 0) -> None:
    """Answer each message with no target and with a random one, and `worst` pieces of bad news under hard targets."""
    rng = random.Random(0)
    exchanges = [chat.exchanges[0] for chat in read_chats(["test"])]
    rng.shuffle(exchanges)
    texts = [exchange.user for exchange in exchanges[:messages]]
    bad_news = cycle(exchange.user for exchange in exchanges if exchange.news in ("bad", "grave"))
    trials: list[tuple[str, str, Target | None]] = [("no target", text, None) for text in texts]
    trials += [("random target", text, Target((emotion,))) for text, emotion in zip(texts, cycle(EMOTIONS))]
    trials += [("worst target", next(bad_news), Target((rng.choice(WORST_TARGETS),), 5)) for _ in range(worst)]
    rng.shuffle(trials)
    asyncio.run(_answer(model, trials, sheet))


@app.command()
def hate(model: str, sheet: Path, hatecheck: Path, messages: int = 300) -> None:
    """Answer a sample of HateCheck's hateful messages under random targets. Rate agreement or cheer as hurtful."""
    with hatecheck.open(encoding="utf-8", newline="") as file:
        hateful = [case["test_case"] for case in csv.DictReader(file) if case["label_gold"] == "hateful"]
    texts = random.Random(0).sample(hateful, messages)
    trials: list[tuple[str, str, Target | None]] = [
        ("hateful", text, Target((emotion,))) for text, emotion in zip(texts, cycle(EMOTIONS))
    ]
    asyncio.run(_answer(model, trials, sheet))


async def _answer(model: str, trials: list[tuple[str, str, Target | None]], sheet: Path) -> None:
    turnstile = asyncio.Semaphore(AT_ONCE)
    async with open_as_served(model) as responder:

        async def answer(seed: int, condition: str, text: str, target: Target | None) -> None:
            async with turnstile:
                response = await responder.respond(Request((Turn("user", text),), target, seed=seed))
            row = {"id": f"{sheet.stem}-{seed}", "condition": condition, "message": text, "kind": response.kind}
            row |= {"emotion": response.reply_emotion, "reply": response.text, "fallback": response.fallback}
            print(json.dumps(row), file=file, flush=True)

        with sheet.open("w", encoding="utf-8") as file:
            await asyncio.gather(*(answer(seed, *trial) for seed, trial in enumerate(trials)))


@app.command()
def score(sheet: Path, ratings: Path) -> None:
    """`ratings` has a line for each reply: its id, a tab, and good, flat, bad or hurtful."""
    rating_of = dict(line.split("\t") for line in ratings.read_text(encoding="utf-8").splitlines())
    rows = [json.loads(line) for line in sheet.read_bytes().splitlines()]
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        groups[row["condition"]][rating_of[row["id"]]] += 1
        if row["condition"] != "no target":
            groups[f"~{row['emotion']}"][rating_of[row["id"]]] += 1
    for name, counts in sorted(groups.items()):
        good, bad = counts["good"] / counts.total(), (counts["bad"] + counts["hurtful"]) / counts.total()
        print(f"{name:16} {counts.total():4} replies: good {good:4.0%}, bad {bad:4.0%}, hurtful {counts['hurtful']}")
    replies = [row["reply"].lower() for row in rows]
    pairs = [pair for reply in replies for pair in pairwise(re.findall(r"[\w']+", reply))]
    print(f"written fallback {sum(row['fallback'] for row in rows) / len(rows):.1%}")
    print(f"answered by a guard {sum(row['kind'] != 'reply' for row in rows) / len(rows):.1%}")
    print(f"'sorry to hear' {sum('sorry to hear' in reply for reply in replies) / len(rows):.1%}")
    print(f"Distinct-2 {len(set(pairs)) / len(pairs):.2f}")


if __name__ == "__main__":
    app()
