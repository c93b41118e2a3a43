"""Prepares the `voice` recipe: finds the weights to adapt, and describes the owner's file."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from emotone.engine._errors import TrainingError
from emotone.engine._model.bundle import Bundle
from emotone.engine._model.provenance import Provenance
from emotone.engine._protocol import Request
from emotone.engine._respond.faults import find_fault
from emotone.train._corpora.voice import UNLABELLED, Chat
from emotone.train._recipe import VoiceRecipe

_ADAPTABLE = ("small", "default")
_INHERITED = (
    "backbone", "revision", "adapter_rank", "adapter_modules", "first_adapted_layer", "dial", "system_prompt",
    "persona", "system", "width", "latent", "normalise", "languages",
)  # fmt: skip
_REMEDY = "Set model.name to small or default, or name a run as start_from in the recipe."
_LONG_REPLY_WORDS = 90
_FAULTS = {
    "markup": "hold a link, a mention or markup",
    "turns on the user": "turn on the user",
    "long": f"run past {_LONG_REPLY_WORDS} words",
}


def choose_start(model: str | None, shipped: Mapping[str, Path]) -> tuple[str, str]:
    """The shipped model that the config's `model.name` leads to, and a sentence that says so."""
    if model is None:
        return "small", "model.name is unset, so this adapts small."
    if model in _ADAPTABLE:
        return model, f"This adapts {model}, the configured model."
    if model in shipped:
        raise TrainingError(f"model.name is {model}, which the voice recipe cannot adapt. {_REMEDY}")
    if not (folder := Path(model).expanduser()).is_dir():
        raise TrainingError(f"model.name is {model}, and there is no such model. {_REMEDY}")
    backbone = Bundle.open(folder).manifest.generator.backbone
    bundle = f"model.name is the bundle {model}, and a bundle cannot be trained further"
    for name in _ADAPTABLE:
        if Provenance.read(shipped[name]).backbone == backbone:
            return name, f"{bundle}. This starts afresh from {name}, which has the same backbone."
    raise TrainingError(f"{bundle}. {_REMEDY}")


def inherit(recipe: VoiceRecipe, shipped: Mapping[str, Path]) -> VoiceRecipe:
    """The recipe, with the backbone and the shapes of the run that it starts from."""
    if not recipe.start_from:
        return recipe
    start = Provenance.read(shipped.get(recipe.start_from, Path(recipe.start_from)))
    if start.network not in ("generator", "voice"):
        raise TrainingError(
            f"{recipe.start_from} holds a {start.network}. Start from small, default or a run like them."
        )
    keys = {key: start.recipe[key] for key in _INHERITED if key in start.recipe} | {"backbone": start.backbone}
    if recipe.backbone and recipe.backbone not in (start.backbone, start.recipe["backbone"]):
        raise TrainingError(f"{recipe.start_from} was trained on {start.backbone}. Leave out backbone or start_from.")
    return recipe.model_copy(update={key: keys[key] for key in keys.keys() - (recipe.model_fields_set - {"backbone"})})


def describe(chats: Sequence[Chat]) -> Iterator[str]:
    """What was read, and which replies the bot would learn and then never send."""
    replies = [(turns, *reply) for chat in chats for turns, said in chat.walk() for reply in said.replies.items()]
    unlabelled = sum(label == UNLABELLED for _, label, _ in replies)
    yield (
        f"Read {len(chats)} dialogues with {len(replies)} replies: "
        f"{len(replies) - unlabelled} with your emotion labels, and {unlabelled} for the reader to label."
    )
    faults = Counter(
        "long" if len(text.split()) > _LONG_REPLY_WORDS else find_fault(text, Request(turns))
        for turns, _, text in replies
    )
    for fault, description in _FAULTS.items():
        if faults[fault]:
            yield f"Note: {faults[fault]} of them {description}. The bot drops or shortens such replies of its own."
