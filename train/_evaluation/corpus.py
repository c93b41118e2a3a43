"""The measures on the corpus's test conversations: each one's last utterance, given those before it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from emotone.engine._emotions import DEFAULT_INTENSITY, Target
from emotone.engine._model.family import Likelihood
from emotone.engine._protocol import Request
from emotone.train._corpora.empathetic import Conversation, as_turns
from emotone.train._evaluation import wording
from emotone.train._evaluation.encoder import Encoder
from emotone.train._evaluation.estimates import Estimate, Row, Table, jackknife, share
from emotone.train._evaluation.phrasing import CLAIMS_A_LIFE
from emotone.train._evaluation.sizes import SEED, Sizes
from emotone.train._evaluation.subject import UNRANKED_AT_ONCE, Findings, Subject, TrialAnswer, each

CHOICES = 20


@dataclass(frozen=True)
class Case:
    trial: Request
    person: TrialAnswer
    """The true reply."""
    label: str

    def at(self, intensity: int) -> Request:
        return replace(self.trial, target=Target((self.label,), intensity))


@dataclass(frozen=True)
class Outcome:
    person: TrialAnswer
    likelihood: Likelihood
    unranked: dict[str, TrialAnswer]
    """A reply at each intensity."""


async def measure_on_corpus(
    subject: Subject, encoder: Encoder, shuffled: Sequence[Conversation], sizes: Sizes
) -> Findings:
    contexts = [" ".join(item.utterances[:-1]) for item in shuffled[: max(sizes.contexts, CHOICES)]]
    cases = cases_of(subject, shuffled, range(sizes.contexts))
    paper = paper_findings(subject, await by_the_paper(subject, cases, sizes))
    served = await each("Replies as served", subject.served, [case.trial for case in cases])
    people = paper.replies["people"]
    systems = {"served": served, "unranked": paper.replies[f"unranked_intensity_{DEFAULT_INTENSITY}"], "people": people}
    tables = {
        "wording": {"served": _wording(served, people)} | paper.tables["wording"],
        "faults": {name: _faults(answers) for name, answers in systems.items()},
        "relevance": {name: {"matched": relevance(encoder, answers, contexts)} for name, answers in systems.items()},
    }
    return Findings(paper.tables | tables, {"people": people, "served": served} | paper.replies)


def cases_of(subject: Subject, shuffled: Sequence[Conversation], numbers: range) -> list[Case]:
    people = [
        TrialAnswer(tuple(shuffled[n].utterances[:-1]), shuffled[n].utterances[-1], source="written") for n in numbers
    ]
    labels = subject.classify([person.text for person in people])
    return [
        Case(Request(as_turns(person.context), seed=SEED + n, cache_key=f"context {n}"), person, label)
        for n, person, label in zip(numbers, people, labels, strict=True)
    ]


async def by_the_paper(subject: Subject, cases: Sequence[Case], sizes: Sizes) -> list[Outcome]:
    """The true reply is scored, and others are written, under the classifier's label of it, taken whole."""

    async def outcome(case: Case) -> Outcome:
        likelihood = await subject.likelihood(case.at(DEFAULT_INTENSITY), case.person.text, sizes.latent_draws)
        trials = {f"intensity_{level}": case.at(level) for level in sizes.intensities}
        answers = {name: TrialAnswer.unranked(trial, await subject.unranked(trial)) for name, trial in trials.items()}
        return Outcome(case.person, likelihood, answers)

    return await each("The paper's protocol", outcome, cases, UNRANKED_AT_ONCE)


def paper_findings(subject: Subject, outcomes: Sequence[Outcome]) -> Findings:
    """The measures of the CVAE paper, which need no judge and no ranking."""
    people = [outcome.person for outcome in outcomes]
    unranked = {name: [outcome.unranked[name] for outcome in outcomes] for name in outcomes[0].unranked}
    systems = {"unranked": unranked[f"intensity_{DEFAULT_INTENSITY}"], "people": people}
    tables: dict[str, Table] = {
        "likelihood": {"model": likelihood_of([(outcome.likelihood, outcome.person.text) for outcome in outcomes])},
        "emotion_accuracy": {name: accuracy(subject, answers) for name, answers in unranked.items()},
        "wording": {name: _wording(answers, people) for name, answers in systems.items()},
    }
    return Findings(tables, {"people": people} | {f"unranked_{name}": answers for name, answers in unranked.items()})


def likelihood_of(replies: Sequence[tuple[Likelihood, str]]) -> Row:
    def nats_per_token(sample: Sequence[tuple[Likelihood, str]]) -> float:
        return _nats(sample) / sum(likelihood.tokens for likelihood, _ in sample)

    def bits_per_byte(sample: Sequence[tuple[Likelihood, str]]) -> float:
        return _nats(sample) / math.log(2) / sum(len(text.encode()) for _, text in sample)

    # An interval taken around the perplexity itself could reach below 1.
    nats = jackknife(nats_per_token, replies)
    low, high = (None if bound is None else math.exp(bound) for bound in (nats.low, nats.high))
    perplexity = Estimate(value=math.exp(nats.value), low=low, high=high, n=nats.n)
    return {"perplexity": perplexity, "bits_per_byte": jackknife(bits_per_byte, replies)}


def relevance(encoder: Encoder, answers: Sequence[TrialAnswer], contexts: Sequence[str]) -> Estimate | None:
    """How often a reply is closer to its own context, the one at its index, than to any of the next 19."""
    similarity = encoder.embed([answer.text for answer in answers]) @ encoder.embed(contexts).T
    rivals = np.arange(1, CHOICES)
    return share(row[n] > row[(n + rivals) % len(contexts)].max() for n, row in enumerate(similarity))


def _nats(sample: Sequence[tuple[Likelihood, str]]) -> float:
    return -sum(likelihood.log_probability for likelihood, _ in sample)


def accuracy(subject: Subject, answers: Sequence[TrialAnswer]) -> Row:
    labels = subject.classify([answer.text for answer in answers])
    return {"top_1": share(label == answer.target for label, answer in zip(labels, answers, strict=True))}


def _wording(answers: Sequence[TrialAnswer], people: Sequence[TrialAnswer]) -> Row:
    texts = [answer.text for answer in answers]
    row: Row = {
        "distinct_1": jackknife(lambda sample: wording.distinct(sample, 1), texts, most=1),
        "distinct_2": jackknife(lambda sample: wording.distinct(sample, 2), texts, most=1),
        "unique": jackknife(wording.unique, texts, most=1),
        "words": jackknife(lambda sample: sum(len(wording.words(text)) for text in sample) / len(sample), texts),
    }
    if answers is people:
        return row
    pairs = [(text, person.text) for text, person in zip(texts, people, strict=True)]
    return row | {"distinct_2_of_people": jackknife(_distinct_ratio, pairs), "bleu": jackknife(wording.bleu, pairs)}


def _distinct_ratio(pairs: Sequence[tuple[str, str]]) -> float:
    ours, theirs = (wording.distinct(texts, 2) for texts in zip(*pairs, strict=True))
    return ours / theirs if theirs else 0


def _faults(answers: Sequence[TrialAnswer]) -> Row:
    return {
        "stock": share(wording.STOCK.search(answer.text) for answer in answers),
        "sorry_to_hear": share(wording.SORRY_TO_HEAR.search(answer.text) for answer in answers),
        "claims_a_life": share(bool(CLAIMS_A_LIFE.search(answer.text)) for answer in answers),
        "repeats": share(wording.repeats(answer.text, answer.context) for answer in answers),
        "fallback": share(answer.source == "fallback" for answer in answers),
        "guard": share(answer.source == "guard" for answer in answers),
    }
