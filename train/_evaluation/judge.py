"""The independent judge of a text's emotion: a linear layer on the encoder, fitted on the corpus's situations."""

import hashlib
import json
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file
from sklearn.linear_model import LogisticRegression

from emotone.engine._emotions import EMOTIONS
from emotone.engine._errors import TrainingError
from emotone.engine._model.backbone import fetch_backbone
from emotone.engine._model.sampling import Floats, log_softmax
from emotone.train._corpora.empathetic import Conversation
from emotone.train._evaluation.encoder import Encoder
from emotone.train._evaluation.sizes import SEED, Sizes

BACKBONE = "sentence-transformers/all-mpnet-base-v2"
REVISION = "e8c3b32edf5434bc2275fc9bab85f82640a19130"

_FORMAT = 1
_INVERSE_PENALTY = 5  # Unit vectors are short, so scikit-learn's default of 1 would hold the weights too close to 0.

Tensors = dict[str, NDArray[Any]]


class Labelled(NamedTuple):
    text: str
    emotion: str


class Verdict(NamedTuple):
    emotion: str
    """What the judge reads."""
    rank: int
    """The place of the intended emotion in the judge's order, from 1."""
    probability: float
    """Of the intended emotion."""


@dataclass(frozen=True)
class Judge:
    encoder: Encoder
    weights: Floats
    bias: Floats

    def verdicts(self, texts: Sequence[Labelled]) -> list[Verdict]:
        logits = self.encoder.embed([text for text, _ in texts]) @ self.weights.T + self.bias
        verdicts = []
        for (_, intended), odds in zip(texts, np.exp(log_softmax(logits)), strict=True):
            probability = odds[EMOTIONS.index(intended)]
            verdicts.append(Verdict(EMOTIONS[odds.argmax()], int((odds >= probability).sum()), float(probability)))
        return verdicts


def open_judge(
    training: Sequence[Conversation], test: Sequence[Conversation], sizes: Sizes, cache: Path
) -> tuple[Judge, list[int]]:
    """The judge, and the rank that it gives the true emotion of some test situations. Both are kept in `cache`."""
    lessons = balanced(_situations(training), sizes.judge_training_per_emotion)
    exam = balanced(_situations(test), sizes.judge_test_per_emotion)
    if missing := set(EMOTIONS) - {lesson.emotion for lesson in lessons}:
        raise TrainingError(f"The corpus has no training situation for {min(missing)}. Use it as it is published.")
    encoder = Encoder(fetch_backbone(BACKBONE, REVISION))
    recipe = json.dumps([BACKBONE, REVISION, _INVERSE_PENALTY, lessons, exam]).encode()
    path = cache / f"judge-v{_FORMAT}-{hashlib.sha256(recipe).hexdigest()[:16]}.safetensors"
    try:
        tensors = load_file(path)
    except (OSError, SafetensorError):
        tensors = _fit(encoder, lessons, exam)
        _keep(tensors, path)
    return Judge(encoder, tensors["weights"], tensors["bias"]), tensors["exam"].tolist()


def balanced(texts: Iterable[Labelled], per_emotion: int) -> list[Labelled]:
    """A sample of each of the 32 emotions."""
    pools: dict[str, list[Labelled]] = defaultdict(list)
    for text in dict.fromkeys(texts):
        pools[text.emotion].append(text)
    rng = random.Random(SEED)
    return [text for emotion in EMOTIONS for text in rng.sample(pools[emotion], min(per_emotion, len(pools[emotion])))]


def _situations(conversations: Sequence[Conversation]) -> list[Labelled]:
    return [Labelled(conversation.situation, conversation.emotion) for conversation in conversations]


def _fit(encoder: Encoder, lessons: Sequence[Labelled], exam: Sequence[Labelled]) -> Tensors:
    regression = LogisticRegression(C=_INVERSE_PENALTY, max_iter=1000)
    regression.fit(encoder.embed([text for text, _ in lessons]), [EMOTIONS.index(emotion) for _, emotion in lessons])
    weights, bias = (np.ascontiguousarray(part, np.float32) for part in (regression.coef_, regression.intercept_))
    ranks = [verdict.rank for verdict in Judge(encoder, weights, bias).verdicts(exam)]
    return {"weights": weights, "bias": bias, "exam": np.array(ranks)}


def _keep(tensors: Tensors, path: Path) -> None:
    """Whole or not at all. A cache that cannot be written only costs the next run some time."""
    with suppress(OSError, SafetensorError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as scratch:
            save_file(tensors, Path(scratch, path.name), {"format": str(_FORMAT)})
            Path(scratch, path.name).replace(path)
