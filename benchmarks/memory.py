"""How often memory finds the right passage, how often it passes one that was not wanted, and what it costs.

    python benchmarks/memory.py [--locomo FOLDER] [--tuning] [--speed]

FOLDER holds the ten conversations of snap-research/locomo, from its data/locomo10.zip. No generator runs.
"""

import argparse
import asyncio
import json
import random
import re
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from harness import cases, meaning_as_served
from sqlalchemy import insert

import emotone.train
from emotone.engine import Conversation, Meaning, open_store
from emotone.engine._memory.index import Entry, Index, Source, passages
from emotone.engine._memory.recall import Recall
from emotone.engine._memory.search import best_of_each
from emotone.engine._records import StoredReading, Words
from emotone.engine._store.tables import exchanges

VOICE = Path(emotone.train.__file__).with_name("data") / "voice"
LOCOMO_TUNING = {"26", "30", "41"}
SINGLE_HOP = 4
TURNS, CHATS_EACH = 200, 5

Result = tuple[str, bool]


def messages(*names: str) -> list[str]:
    lines = [line for name in names for line in (VOICE / f"{name}.jsonl").read_text("utf-8").splitlines()]
    return [exchange["user"] for line in lines for exchange in json.loads(line)["exchanges"]]


@cache
def vectors_of(meaning: Meaning, message: str) -> tuple[bytes, ...]:
    return tuple(meaning.vectors(passages(message)))


def searcher(chat: Sequence[str], meaning: Meaning) -> Callable[[str], list[int]]:
    """Gives the numbers of the turns that bear on a message."""
    entries = [
        Entry(Source(turn, part), passage, vector)
        for turn, text in enumerate(chat)
        for part, (passage, vector) in enumerate(zip(passages(text), vectors_of(meaning, text), strict=True))
    ]
    index = Index().extended(entries, meaning.version)
    return lambda message: [source.id for source in best_of_each(map(index.search, meaning.queries(message)))]


def plant_facts(person: dict[str, Any], chat: list[str], within: int, rng: random.Random) -> None:
    """Put a person's facts among the chat's first turns, each change after what it changes."""
    said = [fact[0] for fact in person["facts"] + person["changed"]] + [fact[1] for fact in person["changed"]]
    for turn, text in zip(sorted(rng.sample(range(within), len(said))), said, strict=True):
        chat[turn] = text


def own_chats(meaning: Meaning, tuning: bool) -> Iterator[Result]:
    """Each person's facts are spread among model-written small talk and requests."""
    people = cases("memory_facts.toml")["people"]
    filler, rng = messages("chatter", "small_talk", "banter", "requests"), random.Random(0)
    for person in [person for person in people if (person["split"] == "tuning") == tuning] * CHATS_EACH:
        chat, others = (drawn := rng.sample(filler, TURNS + 40))[:TURNS], drawn[TURNS:]
        plant_facts(person, chat, TURNS, rng)
        search = searcher(chat, meaning)
        for kind, name in (("facts", "fact found"), ("changed", "newer of two facts found")):
            for *_, answer, question in person[kind]:
                yield name, answer in [chat[turn] for turn in search(question)]
        for name, texts in (("never said, yet given a note", person["never"]), ("other message given a note", others)):
            yield from ((name, bool(search(text))) for text in texts)


def locomo(folder: Path, meaning: Meaning, tuning: bool) -> Iterator[Result]:
    """Each speaker in turn is the user, and asks about themselves: their name becomes `I` or `my`."""
    for path in sorted(path for path in folder.rglob("*.json") if (path.stem in LOCOMO_TUNING) == tuning):
        data = json.loads(path.read_text("utf-8"))
        turns = [turn for key, session in data.items() if re.fullmatch(r"session_\d+", key) for turn in session]
        for speaker in (data["speaker_a"], data["speaker_b"]):
            theirs = [turn for turn in turns if turn["speaker"] == speaker]
            search, ids = searcher([turn["text"] for turn in theirs], meaning), [turn["dia_id"] for turn in theirs]
            for item in data["qa"]:
                if item["category"] == SINGLE_HOP and (evidence := {*item["evidence"]} & {*ids}):
                    question = item["question"].replace(f"{speaker}'s", "my").replace(speaker, "I")
                    yield "LoCoMo single-hop found", any(ids[turn] in evidence for turn in search(question))


async def speed(meaning: Meaning, count: int) -> None:
    """The processor time of all that a turn does before it asks the model."""
    texts, user, rng = messages("daily_life", "people", "pastimes"), Conversation("bench", "1"), random.Random(0)
    reading = StoredReading(
        user_emotion=None, reply_emotion=None, act=None, target=None, chooser="model", softened=False, fallback=False
    )
    with tempfile.TemporaryDirectory() as home:
        async with open_store(Path(home), Path(home) / "key") as store:
            seal, now = store._cipher.seal, time.time()  # noqa: SLF001
            same = {"conversation": (await store.history.load(user, create=True)).id, "reading": seal(reading)}
            drawn = rng.choices(texts, k=count)
            said = (Words(message=text, reply="Do tell.", vectors=vectors_of(meaning, text)) for text in drawn)
            rows = [{**same, "at": now, "words": seal(words)} for words in said]
            await store._database.transact(lambda connection: connection.execute(insert(exchanges), rows))  # noqa: SLF001
            recall, took = Recall(store, meaning, time.time), []
            for text in rng.sample(texts, 31):
                started = time.process_time()
                await recall.vectors(text, snapshot := await store.history.load(user))
                await recall.about(user, text, snapshot)
                took.append(1000 * (time.process_time() - started))
    size = recall._indexes.currsize / 1e6  # noqa: SLF001
    print(f"{count:,} turns: {took[0]:.0f} ms at first, then {statistics.median(took[1:]):.0f} ms; {size:.2f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--locomo", type=Path)
    parser.add_argument("--tuning", action="store_true", help="use the part that the search was tuned on")
    parser.add_argument("--speed", action="store_true")
    options = parser.parse_args()
    served = meaning_as_served()
    for title, meaning in (("Words alone", Meaning()), ("With the finder", served)):
        results = defaultdict(list)
        public = locomo(options.locomo, meaning, options.tuning) if options.locomo else ()
        for name, hit in [*own_chats(meaning, options.tuning), *public]:
            results[name].append(hit)
        print(title)
        for name, hits in results.items():
            print(f"  {name}: {sum(hits) / len(hits):.0%} of {len(hits)}")
    for count in (100, 10_000) if options.speed else ():
        asyncio.run(speed(served, count))


if __name__ == "__main__":
    main()
