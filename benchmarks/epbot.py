"""Scores a bundle of EP-Bot's generator by the paper's table 2: python benchmarks/epbot.py DATA BUNDLE."""

import asyncio
import math
import random
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean

import typer
from harness import with_interval
from sacrebleu import corpus_bleu

from emotone.engine._model.bundle import Bundle
from emotone.engine._model.family import Likelihood
from emotone.engine._model.options import InferenceOptions
from emotone.engine._model.papers.epbot import CONTEXT_TURNS, EpBot
from emotone.engine._model.papers.epbot_input import Line
from emotone.engine._model.reader import Reader
from emotone.engine._model.runtime import choose_processor
from emotone.train._corpora import daily
from emotone.train._corpora.daily import DailyDialogue, Utterance
from emotone.train._corpora.sources import Corpora
from emotone.train._evaluation.estimates import jackknife, share

CANDIDATES = 20


@dataclass(frozen=True)
class Outcome:
    leaked: bool
    hit: bool
    likelihood: Likelihood
    truth: str
    reply: str | None


def main(
    data: Path, bundle: Path, contexts: int = 1000, generated: int = 300, threads: int | None = None, cpu: bool = False
) -> None:
    """Each context is the opening of another test dialogue, cut at a random turn."""
    corpora, rng = Corpora(data, downloads=data), random.Random(0)
    test = daily.read_dialogues(corpora, "test")
    clean = set(daily.without_leaks(test, daily.read_dialogues(corpora, "train")))
    opened = Bundle.open(bundle)
    bot = EpBot(opened, Reader(opened), InferenceOptions(threads=threads), choose_processor("cpu" if cpu else "auto"))
    outcomes = []
    for number, dialogue in enumerate(rng.sample(test, contexts)):
        others = rng.sample([other for other in test if other != dialogue], CANDIDATES - 1)
        turns, distractors = dialogue[: rng.randint(2, len(dialogue))], [rng.choice(other[1:]) for other in others]
        outcomes.append(asyncio.run(_try(bot, turns, distractors, dialogue not in clean, number < generated)))
    _report("Official test", outcomes)
    _report("Without leaks", [outcome for outcome in outcomes if not outcome.leaked])


async def _try(bot: EpBot, turns: DailyDialogue, distractors: list[Utterance], leaked: bool, generate: bool) -> Outcome:
    """Contexts and candidates carry the corpus's labels. A reply is scored and generated in the predicted emotion."""

    def line(turn: Utterance, number: int) -> Line:
        return Line(bot.format.quoted(turn.text), number % 2, {turn.emotion: 1}, turn.act)

    *context, truth = turns[-CONTEXT_TURNS - 1 :]
    lines = [line(turn, number) for number, turn in enumerate(context)]
    true, *false = await bot.next_sentence(lines, [line(turn, len(lines)) for turn in (truth, *distractors)])
    odds = await bot.next_emotion(lines)
    emotion = {max(odds, key=odds.__getitem__): 1.0}
    likelihood = await bot.likelihood_after(lines, replace(line(truth, len(lines)), emotion=emotion))
    reply = (await bot.continue_from(lines, emotion, count=1, seed=0))[0].text if generate else None
    return Outcome(leaked, true > max(false), likelihood, truth.text, reply)


def _report(name: str, outcomes: list[Outcome]) -> None:
    replies, truths = zip(*((each.reply, each.truth) for each in outcomes if each.reply is not None), strict=True)
    print(
        f"{name} ({len(outcomes)} contexts, {len(replies)} generated):",
        f"Hit@1 {with_interval(share(outcome.hit for outcome in outcomes))},",
        f"perplexity {with_interval(jackknife(_perplexity, outcomes), scale=1)},",
        f"F1 {100 * mean(map(_f1, replies, truths)):.1f},",
        f"BLEU {corpus_bleu(replies, [truths], lowercase=True).score:.2f}",
    )


def _perplexity(outcomes: list[Outcome]) -> float:
    nats, tokens = map(sum, zip(*(outcome.likelihood for outcome in outcomes), strict=True))
    return math.exp(-nats / tokens)


def _f1(reply: str, truth: str) -> float:
    """Over words and punctuation marks."""
    ours, theirs = (Counter(re.findall(r"[\w']+|\S", text.lower())) for text in (reply, truth))
    return 2 * (ours & theirs).total() / (ours.total() + theirs.total())


if __name__ == "__main__":
    typer.run(main)
