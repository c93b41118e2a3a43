"""Recipes: TOML files that say what to train, on what, and for how long."""

import tomllib
from pathlib import Path
from typing import ClassVar, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from emotone.engine._errors import TrainingError
from emotone.engine._model.prompt import Style, System

_NAMED = Path(__file__).parent / "recipes"
_STEERING_DIALOGUES = ["plain_bad_news", "plain_good_news", "plain_requests", "plain_small_talk"]


class BaseRecipe(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    clock_delay: ClassVar[float] = 0
    """The share of the minutes for which the schedules follow the steps alone, however slow those are."""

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


class ReaderRecipe(BaseRecipe):
    network: Literal["reader"]
    situations: NonNegativeInt = 20_000
    written_replies: NonNegativeInt = 4_000
    tweets: NonNegativeInt = 2_000
    case_passes: NonNegativeInt = 1
    safety_cases: NonNegativeInt | None = None
    dialogue_turns: NonNegativeInt | None = None
    """These two draw a sample of their source. Without them, all of it is used."""
    care_passes: NonNegativeInt = 0
    """With any, the reader has the `care` head, and its thresholds are fitted after the run."""
    ordinary_turns: NonNegativeInt = 0
    steps: PositiveInt | None = None
    reading_passes: NonNegativeInt = 0
    guard_turns: NonNegativeInt = 0
    daily_utterances: NonNegativeInt = 0
    """With any, the reader is also EP-Bot's detector: it has that input and those heads."""
    graph: bool = False


class MultilingualRecipe(BaseRecipe):
    network: Literal["multilingual"]
    adapter_modules: list[str] = Field([], max_length=0)
    """The encoder is frozen."""
    dialogue_turns: NonNegativeInt = 4_000
    foreign_passes: NonNegativeInt = 1


class FinderRecipe(BaseRecipe):
    network: Literal["finder"]
    steps: PositiveInt | None = None


class DetectorRecipe(BaseRecipe):
    network: Literal["detector"]
    daily_utterances: PositiveInt = 100_000
    graph: bool = True


class EpBotRecipe(BaseRecipe):
    network: Literal["epbot"]
    daily_dialogues: PositiveInt = 20_000
    emotions: bool = True
    acts: bool = True
    graph: bool = True


class GraphRecipe(BaseRecipe):
    network: Literal["graph"]
    adapter_modules: list[str] = []
    width: PositiveInt = 64
    negatives: PositiveInt = 16


class ExtractorRecipe(BaseRecipe):
    network: Literal["extractor"]
    distant_sentences: NonNegativeInt = 2_000


class ClassifierRecipe(BaseRecipe):
    network: Literal["classifier"]
    validation_situations: PositiveInt = 500


class SystemRecipe(BaseRecipe):
    """The keys that the CVAE paper's three systems share, on any architecture."""

    system: System = "cvae"
    steps: PositiveInt | None = None
    validation_replies: PositiveInt = 200
    width: PositiveInt = Field(96, multiple_of=4)
    latent: PositiveInt = 128
    emotion_dropout: float = Field(0, ge=0, lt=1)
    kl_annealing: float = Field(0.3, gt=0, le=1)
    noise_annealing: float = Field(0, ge=0, le=1)
    normalise: bool = False
    free_nats: float = Field(2.0, ge=0)
    bag_of_words_weight: float = Field(0.2, ge=0)


class DecoderRecipe(SystemRecipe, Style):
    """A system on a pretrained decoder, which has a prompt."""

    first_adapted_layer: NonNegativeInt = 0
    """The adapter starts here, and so do the slot's vectors. No gradient need pass through the layers below."""


class GeneratorRecipe(DecoderRecipe):
    network: Literal["generator"]
    corpus_only: bool = False
    clearest_share: float = Field(1, gt=0, le=1)
    """Of the corpus's replies in each emotion, the share to learn from. The reader only guesses at many labels."""
    comparisons: list[str] = []
    """The files of paired replies that are learnt after the dialogues' steps."""
    latent_replies: NonNegativeInt = 0
    probe_messages: int | None = Field(None, ge=60)
    probe_situations: NonNegativeInt = 0
    """More of the corpus's situations, for the emotion's probe alone. Its 32 labels need far more than the others."""
    harmless_odds: PositiveFloat = 1
    """Multiplies the care probe's odds that no care is needed. A weak backbone's probe raises more false alarms."""
    critic_data: list[str] | None = None
    """The files that the critic and the claim probe learn from, if not all. With none, there is neither."""


class Seq2SeqRecipe(SystemRecipe):
    network: Literal["seq2seq"]
    adapter_modules: list[str] = Field([], max_length=0)
    """Every weight is trained."""
    layers: PositiveInt = 6


class VoiceRecipe(DecoderRecipe):
    """Its defaults are the whole recipe, so that an owner's copy holds only what they change."""

    clock_delay: ClassVar[float] = 0.5

    network: Literal["voice"]
    backbone: str = ""
    adapter_modules: list[str] = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]
    dialogues: list[str] = _STEERING_DIALOGUES
    own_replies: PositiveInt = 360
    replay: float | None = Field(None, ge=0, le=0.9)
    minutes: PositiveFloat = 12
    epochs: PositiveInt = 4
    batch_size: PositiveInt = 5
    validate_every: PositiveInt = 10_000
    validation_replies: PositiveInt = 10
    kl_annealing: float = Field(0.05, gt=0, le=1)

    @property
    def replay_share(self) -> float:
        """A new backbone has yet to learn the steering, which a trained one need only keep."""
        return (0.25 if self.start_from else 0.6) if self.replay is None else self.replay


Recipe = (
    ReaderRecipe
    | MultilingualRecipe
    | FinderRecipe
    | DetectorRecipe
    | EpBotRecipe
    | GraphRecipe
    | ExtractorRecipe
    | ClassifierRecipe
    | GeneratorRecipe
    | Seq2SeqRecipe
    | VoiceRecipe
)

_KINDS: dict[str, type[Recipe]] = {
    get_args(kind.model_fields["network"].annotation)[0]: kind for kind in get_args(Recipe)
}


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
    if not (kind := _KINDS.get(str(keys.get("network")))):
        raise TrainingError(f"{path} must set network to one of: {', '.join(_KINDS)}.")
    try:
        return kind.model_validate(keys)
    except ValidationError as error:
        faults = "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
        raise TrainingError(f"{path}: {faults}. A recipe's keys are: {', '.join(kind.model_fields)}.") from None
