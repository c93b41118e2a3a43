"""Scores generators by table 2 of the EP-Bot paper: python benchmarks/epbot.py DATA MODEL...

A model is a shipped name or a bundle. Each one after the first is also compared with the first, context by context.
"""

import asyncio
import math
import random
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import mean

import typer
from harness import open_networks_as_served, with_interval
from sacrebleu import corpus_bleu

from emotone.engine._model.family import Likelihood
from emotone.engine._model.options import InferenceOptions
from emotone.engine._model.papers.epbot import CONTEXT_TURNS, EpBot
from emotone.engine._model.papers.epbot_input import Line
from emotone.engine._protocol import Request
from emotone.train._corpora import daily
from emotone.train._corpora.daily import Utterance
from emotone.train._corpora.empathetic import as_turns
from emotone.train._corpora.sources import Corpora
from emotone.train._evaluation.estimates import difference, jackknife, share
from emotone.train._evaluation.subject import Subject, each

CANDIDATES = 20


@dataclass(frozen=True)
class Case:
    context: Sequence[Utterance]
    truth: Utterance
    distractors: list[Utterance]
    leaked: bool
    is_ranked: bool
    is_answered: bool


@dataclass(frozen=True)
class Outcome:
    case: Case
    hit: bool | None
    likelihood: Likelihood
    reply: str | None


def main(data: Path, models: list[str], contexts: int = 1000, ranked: int = 1000, generated: int = 300) -> None:
    """All the contexts count for the perplexity, and the first so many for Hit@1 and for the generated replies."""
    cases = _cases(Corpora(data, downloads=data), contexts, ranked, generated)
    first: list[Outcome] = []
    for model in models:
        outcomes = asyncio.run(_measure(model, cases))
        _report(f"{model}, official test", outcomes)
        _report(f"{model}, without leaks", [outcome for outcome in outcomes if not outcome.case.leaked])
        if first:
            print(
                f"{model} less {models[0]}: Hit@1 {with_interval(difference(_hits, outcomes, first))},",
                f"perplexity {with_interval(difference(_perplexity, outcomes, first), scale=1, places=2)}",
            )
        first = first or outcomes


def _cases(corpora: Corpora, count: int, ranked: int, generated: int) -> list[Case]:
    """Each context is the opening of another test dialogue, cut at a random turn."""
    test, rng = daily.read_dialogues(corpora, "test"), random.Random(0)
    clean = set(daily.without_leaks(test, daily.read_dialogues(corpora, "train")))
    cases = []
    for number, dialogue in enumerate(rng.sample(test, count)):
        others = rng.sample([other for other in test if other != dialogue], CANDIDATES - 1)
        *context, truth = dialogue[: rng.randint(2, len(dialogue))][-CONTEXT_TURNS - 1 :]
        distractors = [rng.choice(other[1:]) for other in others]
        cases.append(Case(context, truth, distractors, dialogue not in clean, number < ranked, number < generated))
    return cases


async def _measure(name: str, cases: Sequence[Case]) -> list[Outcome]:
    async with open_networks_as_served(name) as model:
        if isinstance(model.generator, EpBot):
            return await each(name, partial(_try_epbot, model.generator), cases)
        return await each(name, partial(_try_as_served, Subject(model, InferenceOptions.candidates)), cases)


async def _try_epbot(bot: EpBot, case: Case) -> Outcome:
    """Contexts and candidates carry the corpus's labels. A reply is scored and generated in the predicted emotion."""

    def line(turn: Utterance, number: int) -> Line:
        return Line(bot.format.quoted(turn.text), number % 2, {turn.emotion: 1}, turn.act)

    lines = [line(turn, number) for number, turn in enumerate(case.context)]
    candidates = [line(turn, len(lines)) for turn in (case.truth, *case.distractors)]
    hit = _first_wins(await bot.next_sentence(lines, candidates)) if case.is_ranked else None
    odds = await bot.next_emotion(lines)
    emotion = {max(odds, key=odds.__getitem__): 1.0}
    likelihood = await bot.likelihood_after(lines, replace(candidates[0], emotion=emotion))
    reply = (await bot.continue_from(lines, emotion, count=1, seed=0))[0].text if case.is_answered else None
    return Outcome(case, hit, likelihood, reply)


async def _try_as_served(subject: Subject, case: Case) -> Outcome:
    """With no labels. Lacking a head for the next sentence, it picks the candidate that is likeliest by the token."""
    request = Request(as_turns([turn.text for turn in case.context]), seed=0, cache_key="context")
    candidates = (case.truth, *case.distractors) if case.is_ranked else (case.truth,)
    likelihoods = await asyncio.gather(*(subject.likelihood(request, turn.text, draws=1) for turn in candidates))
    hit = _first_wins([nats / tokens for nats, tokens in likelihoods]) if case.is_ranked else None
    return Outcome(case, hit, likelihoods[0], (await subject.served(request)).text if case.is_answered else None)


def _first_wins(scores: Sequence[float]) -> bool:
    return scores[0] > max(scores[1:])


def _report(name: str, outcomes: list[Outcome]) -> None:
    answered = [(outcome.reply, outcome.case.truth.text) for outcome in outcomes if outcome.reply is not None]
    replies, truths = zip(*answered, strict=True)
    hits = share(outcome.hit for outcome in outcomes if outcome.hit is not None)
    print(
        f"{name} ({len(outcomes)} contexts, {hits.n} ranked, {len(replies)} generated):",
        f"Hit@1 {with_interval(hits)},",
        f"perplexity {with_interval(jackknife(_perplexity, outcomes), scale=1, places=2)},",
        f"F1 {100 * mean(map(_f1, replies, truths)):.1f},",
        f"BLEU {corpus_bleu(replies, [truths], lowercase=True).score:.2f}",
        flush=True,
    )


def _hits(outcomes: Sequence[Outcome]) -> float:
    return mean(outcome.hit for outcome in outcomes if outcome.hit is not None)


def _perplexity(outcomes: Sequence[Outcome]) -> float:
    nats, tokens = map(sum, zip(*(outcome.likelihood for outcome in outcomes), strict=True))
    return math.exp(-nats / tokens)


def _f1(reply: str, truth: str) -> float:
    """Over words and punctuation marks."""
    ours, theirs = (Counter(re.findall(r"[\w']+|\S", text.lower())) for text in (reply, truth))
    return 2 * (ours & theirs).total() / (ours.total() + theirs.total())


if __name__ == "__main__":
    typer.run(main)
