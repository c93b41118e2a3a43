"""What the extractor can say of two words, and the official score of its answers."""

from collections.abc import Sequence
from typing import NamedTuple

from emotone.train._graph import semeval
from emotone.train._graph.mentions import Mention, tokens

_FROM_CONCEPTNET = (
    "AtLocation",
    "CapableOf",
    "DefinedAs",
    "Desires",
    "HasPrerequisite",
    "HasProperty",
    "IsA",
    "MadeOf",
    "RelatedTo",
    "UsedFor",
)


class Label(NamedTuple):
    relation: str | None
    backwards: bool = False
    """Whether the triple's head is the second of the two words."""


NO_RELATION = Label(None)
LABELS = (
    NO_RELATION,
    *(
        Label(name, backwards)
        for name in (*semeval.RELATIONS.values(), *_FROM_CONCEPTNET)
        for backwards in (False, True)
    ),
)

Example = tuple[Mention, Label]


def from_semeval(sentences: Sequence[semeval.MarkedSentence]) -> list[Example]:
    return [(Mention.cropped(*map(tokens, one.parts)), Label(one.relation, one.backwards)) for one in sentences]


def official_f1(truths: Sequence[Label], answers: Sequence[Label]) -> float:
    """SemEval's macro-F1: over its nine relations, where a wrong direction is a wrong answer."""
    scores = []
    for relation in semeval.RELATIONS.values():
        right = sum(
            truth == answer and truth.relation == relation for truth, answer in zip(truths, answers, strict=True)
        )
        either = sum(label.relation == relation for label in (*truths, *answers))
        scores.append(2 * right / max(either, 1))
    return sum(scores) / len(scores)
