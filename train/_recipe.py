"""Recipes: TOML files that say what to train, on what, and for how long."""

import tomllib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from emotone.engine._errors import TrainingError

_NAMED = Path(__file__).parent / "recipes"


class _Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    backbone: str
    revision: str = "main"
    licence: str = "CC-BY-NC-4.0"
    adapter_rank: PositiveInt = 8
    adapter_modules: list[str]
    start_from: str | None = None
    dialogues: list[str] | None = None
    seed: NonNegativeInt = 0
    device: Literal["auto", "cpu", "cuda"] = "auto"
    minutes: PositiveFloat = 60
    epochs: PositiveInt = 1
    batch_size: PositiveInt = 16
    learning_rate: PositiveFloat = 1e-3
    validate_every: PositiveInt = 100
    patience: PositiveInt = 3


class ReaderRecipe(_Recipe):
    network: Literal["reader"]
    situations: NonNegativeInt = 20_000
    written_replies: NonNegativeInt = 4_000
    tweets: NonNegativeInt = 2_000
    case_passes: NonNegativeInt = 1
    rated_replies: bool = True


class GeneratorRecipe(_Recipe):
    network: Literal["generator"]
    warm_up_dialogues: list[str] = []
    corpus_replies: NonNegativeInt = 0
    validation_replies: PositiveInt = 200
    width: PositiveInt = 96
    latent: PositiveInt = 128
    emotion_dropout: float = Field(0.15, ge=0, lt=1)
    kl_annealing: float = Field(0.3, gt=0, le=1)
    free_nats: float = Field(2.0, ge=0)
    bag_of_words_weight: float = Field(0.2, ge=0)


Recipe = ReaderRecipe | GeneratorRecipe


def load_recipe(name: str) -> Recipe:
    """Read a recipe that ships, by its name, or a TOML file."""
    named = {path.stem: path for path in sorted(_NAMED.glob("*.toml"))}
    path = named.get(name, Path(name))
    if not path.is_file():
        raise TrainingError(f"There is no recipe {name}. Give a TOML file, or one of: {', '.join(named)}.")
    try:
        keys = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise TrainingError(f"{path} is not valid UTF-8 TOML: {error}. Correct it and save it as UTF-8.") from None
    if keys.get("network") not in ("reader", "generator"):
        raise TrainingError(f'{path} must set network = "reader" or network = "generator".')
    kind = ReaderRecipe if keys["network"] == "reader" else GeneratorRecipe
    try:
        return kind.model_validate(keys)
    except ValidationError as error:
        faults = "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
        raise TrainingError(f"{path}: {faults}. A recipe's keys are: {', '.join(kind.model_fields)}.") from None
