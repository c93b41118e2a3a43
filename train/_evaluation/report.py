"""Runs every measure on one model. The result is the contents of report.json."""

import random
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
from pydantic import BaseModel
from rich.console import Console

from emotone.engine._errors import TrainingError
from emotone.engine._model.model import Model
from emotone.engine._model.options import InferenceOptions
from emotone.engine._model.provenance import Provenance
from emotone.engine._model.runtime import usable_cores
from emotone.train._corpora.empathetic import Conversation, read_conversations
from emotone.train._corpora.sources import Corpora
from emotone.train._evaluation import judge as judging
from emotone.train._evaluation.chats import measure_chats
from emotone.train._evaluation.corpus import CHOICES, measure_on_corpus
from emotone.train._evaluation.estimates import Table, share
from emotone.train._evaluation.sizes import SEED, Sizes
from emotone.train._evaluation.steering import measure_dial, measure_steering
from emotone.train._evaluation.subject import Subject, TrialAnswer


class ModelRecord(BaseModel):
    name: str
    family: str
    candidates: int
    context_tokens: int
    generator: Provenance
    reader: Provenance


class Report(BaseModel):
    format: Literal[1] = 1
    model: ModelRecord
    judge: str
    seed: int
    sizes: Sizes
    results: dict[str, Table]
    confusion: dict[str, dict[str, int]]
    replies: dict[str, list[TrialAnswer]]


@dataclass(frozen=True)
class Corpus:
    training: list[Conversation]
    test: list[Conversation]
    """Shuffled, so that a smaller sample is the start of a larger one."""

    @classmethod
    def read(cls, corpora: Corpora, contexts: int) -> "Corpus":
        test = [
            each for each in read_conversations(corpora, "test") if len(each.utterances) > 1 and all(each.utterances)
        ]
        if len(test) < (needed := max(contexts, CHOICES)):
            raise TrainingError(
                f"The corpus has {len(test)} test conversations, and this needs {needed}. "
                "Use the whole corpus, or lower --contexts."
            )
        random.Random(SEED).shuffle(test)
        return cls(read_conversations(corpora, "train"), test)


async def evaluate(
    name: str, model: Model, options: InferenceOptions, corpus: Corpus, sizes: Sizes, cache: Path
) -> Report:
    torch.set_num_threads(options.threads or usable_cores())
    Console(stderr=True).print("Opening the judge. The first time, it is downloaded (0.4 GB) and fitted.")
    judge, exam = judging.open_judge(corpus.training, corpus.test, sizes, cache)
    subject = Subject(model, options.candidates)
    findings = (
        await measure_on_corpus(subject, judge.encoder, corpus.test, sizes)
        | await measure_steering(subject, judge, sizes)
        | await measure_dial(subject, judge, sizes)
        | await measure_chats(subject, corpus.test, sizes)
    )
    accuracy = {f"top_{places}": share(rank <= places for rank in exam) for places in (1, 3)}
    manifest = model.bundle.manifest
    return Report(
        model=ModelRecord(
            name=name,
            family=manifest.family,
            candidates=options.candidates,
            context_tokens=options.context_tokens,
            generator=manifest.generator,
            reader=manifest.reader,
        ),
        judge=f"{judging.BACKBONE}@{judging.REVISION}",
        seed=SEED,
        sizes=sizes,
        results=findings.tables | {"judge": {"situations": accuracy}},
        confusion=findings.confusion,
        replies=findings.replies,
    )
