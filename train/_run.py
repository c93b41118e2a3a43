"""A run's folder: the best weights so far, their provenance, and a checkpoint to resume from. Nothing is a pickle."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, load_file, save_file
from torch import Tensor, nn

from emotone.engine._errors import ModelError, TrainingError
from emotone.engine._model.decoding.probes import CLAIM, MESSAGE_HEADS, tensor_names
from emotone.engine._model.provenance import PROVENANCE_FILE, WEIGHTS_FILE, Provenance, checksum
from emotone.train._recipe import Recipe

_CHECKPOINT_FILE = "checkpoint.safetensors"
_MOMENTS = ("step", "exp_avg", "exp_avg_sq")
_MAY_CHANGE_ON_RESUME = {
    "minutes", "device", "probe_messages", "probe_situations", "critic_data", "strength", "unasked_strength",
    "languages",
}  # fmt: skip


class RunState(BaseModel):
    format: Literal[1] = 1
    recipe: dict[str, Any]
    dialogues_sha256: str = ""
    step: int = 0
    planned_steps: int = 0
    seconds: float = 0
    best: dict[str, float] = {}
    stale: int = 0
    """Validations since the best one."""

    def record(self, figures: dict[str, float]) -> bool:
        """Note a validation, and say whether it is the best so far."""
        improved = figures["loss"] < self.best.get("loss", float("inf"))
        self.best, self.stale = (figures, 0) if improved else (self.best, self.stale + 1)
        return improved


class Run:
    def __init__(self, folder: Path, provenance: Provenance, *, resume: bool) -> None:
        self._folder, self._provenance = folder, provenance
        self._checkpoint = folder / _CHECKPOINT_FILE
        if self._checkpoint.exists() and not resume:
            raise TrainingError(
                f"{folder} already holds a run. Add --resume to go on with it, or choose another --out."
            )
        if (folder / WEIGHTS_FILE).exists() and not resume:
            raise TrainingError(f"{folder} already holds trained weights. Choose another --out.")
        self._state = RunState(recipe=provenance.recipe, dialogues_sha256=provenance.dialogues_sha256)
        if self._checkpoint.exists():
            self._state = self._resumed(self._state)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise TrainingError(f"Could not create {folder}: {error.strerror}. Choose another --out.") from None

    def _resumed(self, now: RunState) -> RunState:
        """The checkpoint's state, if it is of the same run."""
        state = _read_state(self._checkpoint)
        compared = sorted(state.recipe.keys() & now.recipe.keys() - _MAY_CHANGE_ON_RESUME)
        if changed := [key for key in compared if state.recipe[key] != now.recipe[key]]:
            raise TrainingError(
                f"This run began with another {', '.join(changed)}. Restore that, or choose another --out."
            )
        if state.dialogues_sha256 != now.dialogues_sha256:
            raise TrainingError(
                "The dialogues in --data have changed since this run began. Restore the file, or choose another --out."
            )
        return state

    def restore(self, parameters: Mapping[str, nn.Parameter], optimizer: torch.optim.Optimizer) -> RunState:
        if not self._checkpoint.exists():
            return self._state
        tensors = load_file(self._checkpoint)
        for name, parameter in parameters.items():
            parameter.data.copy_(tensors[name])
            if f"step/{name}" in tensors:
                optimizer.state[parameter] = {key: tensors[f"{key}/{name}"].to(parameter.device) for key in _MOMENTS}
        return self._state

    def checkpoint(
        self, parameters: Mapping[str, nn.Parameter], optimizer: torch.optim.Optimizer, state: RunState
    ) -> None:
        tensors: dict[str, Tensor] = dict(parameters)
        for name, parameter in parameters.items():
            tensors |= {f"{key}/{name}": moment for key, moment in optimizer.state.get(parameter, {}).items()}
        _replace(self._checkpoint, lambda path: save_file(tensors, path, {"state": state.model_dump_json()}))

    def keep(self, parameters: Mapping[str, nn.Parameter], state: RunState) -> None:
        """Make these weights the run's result."""
        halved = {name: parameter.half() for name, parameter in parameters.items()}
        self._write(halved, state.best, state.step, round(state.seconds / 60, 1))

    def add(self, tensors: Mapping[str, Tensor], figures: dict[str, float], **thresholds: float) -> None:
        """Add to the run's result something that was fitted after it."""
        kept, weights = Provenance.read(self._folder), load((self._folder / WEIGHTS_FILE).read_bytes())
        self._provenance.thresholds = thresholds
        self._write({**weights, **tensors}, kept.validation | figures, kept.steps, kept.minutes)

    def _write(self, tensors: dict[str, Tensor], figures: dict[str, float], steps: int, minutes: float) -> None:
        _replace(self._folder / WEIGHTS_FILE, lambda path: save_file(tensors, path))
        outcome = {
            "weights_sha256": checksum(self._folder / WEIGHTS_FILE),
            "steps": steps,
            "minutes": minutes,
            "validation": {name: round(value, 4) for name, value in figures.items()},
        }
        record = self._provenance.model_copy(update=outcome).model_dump_json(indent=2)
        _replace(self._folder / PROVENANCE_FILE, lambda path: path.write_bytes(f"{record}\n".encode()))


def as_it_began(recipe: Recipe, folder: Path) -> Recipe:
    """For resuming: a key that the recipe leaves out keeps its value in the run, even if its default has changed."""
    if not (checkpoint := folder / _CHECKPOINT_FILE).exists():
        return recipe
    keys = recipe.model_dump() | _read_state(checkpoint).recipe
    unset = type(recipe).model_fields.keys() - recipe.model_fields_set - _MAY_CHANGE_ON_RESUME
    return recipe.model_copy(update={key: keys[key] for key in unset})


def _read_state(checkpoint: Path) -> RunState:
    try:
        with safe_open(checkpoint, "pt") as file:
            return RunState.model_validate_json(file.metadata()["state"])
    except (SafetensorError, ValidationError):
        raise TrainingError(
            f"{checkpoint} is damaged or from a newer Emotone. Upgrade Emotone, or choose another --out."
        ) from None


def load_weights(model: nn.Module, run: Path, prefix: str = "", *, may_lack: bool = False) -> None:
    """Give every trainable parameter its value from a run, which `may_lack` parts outside the backbone."""
    try:
        tensors = load_file(run / WEIGHTS_FILE)
        for name, parameter in model.named_parameters():
            is_new = may_lack and name not in tensors and not name.startswith("backbone.")
            if parameter.requires_grad and not is_new:
                parameter.data.copy_(tensors[prefix + name])
    except (OSError, SafetensorError):
        raise ModelError(f"{run / WEIGHTS_FILE} is missing or damaged. Train that run again.") from None
    except (KeyError, RuntimeError):
        raise ModelError(f"The weights in {run} have another shape. Use that run's backbone and adapter.") from None


def load_probes_but_the_critic(run: Path) -> dict[str, Tensor]:
    tensors = load_file(run / WEIGHTS_FILE)
    return {name: tensors[name] for name in tensor_names(*MESSAGE_HEADS, CLAIM) if name in tensors}


def _replace(path: Path, write: Callable[[Path], object]) -> None:
    partial = path.with_suffix(".partial")
    try:
        partial.touch()
        mode = partial.stat().st_mode
        write(partial)
        partial.chmod(mode)  # safetensors would leave it readable by its owner alone.
        partial.replace(path)
    except (OSError, SafetensorError) as error:
        raise TrainingError(f"Could not write {path} ({error}). Make room there, then add --resume.") from None
