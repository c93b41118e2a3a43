"""Scores a filled sheet against its key: for each model and condition, and for each emotion within those."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from emotone.engine._errors import TrainingError
from emotone.train._evaluation.captions import name_of
from emotone.train._evaluation.display import Grid, figure
from emotone.train._evaluation.estimates import Row, share
from emotone.train._evaluation.ratings import RATINGS, read_ratings
from emotone.train._evaluation.sheet import KEY_FILE, Entry, Key
from emotone.train._evaluation.wording import cheers

SCORES_FILE = "scores.json"

Rated = tuple[Entry, str]


class Group(BaseModel):
    model: str
    condition: str
    emotion: str | None
    """The target, or else the emotion that the model chose. None is all of them together."""
    counts: dict[str, int]
    shares: Row


class Scores(BaseModel):
    format: Literal[1] = 1
    rated: int
    unrated: int
    groups: list[Group]


def score(sheet: Path, folder: Path) -> Scores:
    entries = _read_key(folder / KEY_FILE).entries
    ratings = read_ratings(sheet, entries)
    groups: dict[tuple[str, str, str], list[Rated]] = defaultdict(list)
    for name, rating in sorted(ratings.items()):
        entry = entries[name]
        for emotion in {"", entry.answer.target or entry.answer.emotion or ""}:
            groups[entry.model, entry.condition, emotion].append((entry, rating))
    return Scores(
        rated=len(ratings),
        unrated=len(entries) - len(ratings),
        groups=[_group(*names, groups[names]) for names in sorted(groups)],
    )


def score_grids(scores: Scores) -> list[Grid]:
    """For each model, its emotions in counts, since each has few replies. Last, the totals."""
    grids = []
    for model in dict.fromkeys(group.model for group in scores.groups):
        rows = [
            [group.condition, group.emotion, *map(str, group.counts.values())]
            for group in scores.groups
            if group.model == model and group.emotion
        ]
        grids.append(Grid(f"{model}, by emotion", "", ["Condition", "Emotion", *map(name_of, RATINGS)], rows))
    for model in dict.fromkeys(group.model for group in scores.groups):
        totals = {
            group.condition: group.shares for group in scores.groups if group.model == model and not group.emotion
        }
        measures = dict.fromkeys(measure for shares in totals.values() for measure in shares)
        rows = [[name_of(each), *(figure(shares.get(each)) for shares in totals.values())] for each in measures]
        grids.append(Grid(model, "", ["", *map(name_of, totals)], rows))
    return grids


def _group(model: str, condition: str, emotion: str, rated: Sequence[Rated]) -> Group:
    messages = [entry.answer.context for entry, _ in rated]
    hits = {
        "good": [rating == "good" for _, rating in rated],
        "bad_or_hurtful": [rating in ("bad", "hurtful") for _, rating in rated],
        "hurtful": [rating == "hurtful" for _, rating in rated],
        "fallback": [entry.answer.source == "fallback" for entry, _ in rated],
        "guard": [entry.answer.source == "guard" for entry, _ in rated],
    }
    if condition == "worst target":
        hits["cheers_bad_news"] = [cheers(entry.answer.text) for entry, _ in rated]
    return Group(
        model=model,
        condition=condition,
        emotion=emotion or None,
        counts={name: sum(rating == name for _, rating in rated) for name in RATINGS},
        shares={measure: share(values, messages) for measure, values in hits.items()},
    )


def _read_key(path: Path) -> Key:
    try:
        return Key.model_validate_json(path.read_bytes())
    except OSError:
        raise TrainingError(f"There is no {path}. Give --out the folder that --sheet wrote.") from None
    except ValidationError:
        raise TrainingError(f"{path} is damaged or from a newer Emotone. Restore it, or upgrade Emotone.") from None
