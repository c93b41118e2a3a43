"""The training loop: seeded, on a time budget, with early stopping and resumable checkpoints."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

import torch
from rich.console import Console
from rich.progress import Progress
from torch import Tensor, nn
from torch.utils import deterministic

from emotone.engine._errors import TrainingError
from emotone.train._recipe import Recipe
from emotone.train._run import Run, RunState

Batch = TypeVar("Batch")
Item = TypeVar("Item")

_WARM_UP = 0.04
_CHECKPOINT_SECONDS = 60
_CHECKPOINT_SHARE = 0.03
"""A checkpoint of gigabytes is written less often, so that it takes about this share of the time."""


class Task(Protocol[Batch]):
    @property
    def model(self) -> nn.Module: ...

    def batches(self) -> Sequence[Batch]:
        """Every batch of the run, in an order that only the seed decides."""

    def loss(self, batch: Batch, progress: float) -> Tensor: ...

    def validate(self) -> dict[str, float]:
        """Figures on held-out data. Early stopping follows `loss`."""


def by_length(items: Sequence[Item], length: Callable[[Item], int], size: int, rng: random.Random) -> list[list[Item]]:
    """Batches of similar lengths, which waste little on padding, in a random order."""
    ordered = sorted(items, key=lambda item: length(item) + rng.random())
    batches = [ordered[start : start + size] for start in range(0, len(ordered), size)]
    return rng.sample(batches, len(batches))


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise TrainingError('PyTorch finds no CUDA device. Install its CUDA build, or set device = "cpu".')
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it, which is about four times faster. Emulated, it would be slower."""
    native = torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()  # noqa: SLF001
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    """What a forward pass needs around it, once the backbone is in `fastest_dtype` and the adapter in fp32."""
    return torch.autocast(device.type, torch.bfloat16, enabled=fastest_dtype(device) == torch.bfloat16)


def fit(task: Task[Any], recipe: Recipe, run: Run, device: torch.device) -> RunState:
    """Train until the batches, the minutes or the patience run out. The run keeps the best weights."""
    batches = task.batches()
    parameters = {name: parameter for name, parameter in task.model.named_parameters() if parameter.requires_grad}
    optimizer = torch.optim.AdamW(parameters.values(), betas=(0.9, 0.98), fused=True)
    state = run.restore(parameters, optimizer)
    precision = mixed_precision(device)
    state.planned_steps = len(batches)
    started, checkpoint_due = time.monotonic() - state.seconds, time.monotonic() + _CHECKPOINT_SECONDS

    def progress() -> float:
        # Whichever budget is tighter drives the schedules, so that a run cut short still ends annealed.
        clock = (state.seconds / (60 * recipe.minutes) - recipe.clock_delay) / (1 - recipe.clock_delay)
        return max(state.step / len(batches), clock)

    def validate() -> None:
        task.model.eval()
        torch.manual_seed(recipe.seed)
        with torch.no_grad(), precision:
            figures = task.validate()
        if state.record(figures):
            run.keep(parameters, state)
        summary = ", ".join(f"{name} {value:.3f}" for name, value in figures.items())
        bar.console.print(f"Step {state.step} of {len(batches)}: {summary}", soft_wrap=True)

    with _deterministic(device), Progress(console=Console(stderr=True)) as bar:
        line = bar.add_task("Training", total=1)
        while progress() < 1 and state.stale < recipe.patience:
            # Seeding each step makes a resumed run draw what an unbroken one would.
            torch.manual_seed(recipe.seed * 1_000_003 + state.step)
            warmth = min(1, (progress() + 1 / len(batches)) / _WARM_UP)
            optimizer.param_groups[0]["lr"] = recipe.learning_rate * warmth * (1 - progress())
            task.model.train()
            with precision:
                loss = task.loss(batches[state.step], progress())
            torch.autograd.backward(loss)
            nn.utils.clip_grad_norm_(parameters.values(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            state.step += 1
            state.seconds = time.monotonic() - started

            due = state.step % recipe.validate_every == 0 or progress() >= 1
            if due:
                validate()
            if due or time.monotonic() > checkpoint_due:
                began = time.monotonic()
                run.checkpoint(parameters, optimizer, state)
                checkpoint_due = began + max(_CHECKPOINT_SECONDS, (time.monotonic() - began) / _CHECKPOINT_SHARE)
            bar.update(line, completed=progress(), description=f"Training, loss {loss.item():.2f}")
        if not state.best and not state.stale:  # Resumed with its minutes already spent.
            validate()
    if not state.best:
        raise TrainingError("The loss is not a number. Lower learning_rate, and choose another --out.")
    return state


@contextmanager
def _deterministic(device: torch.device) -> Iterator[None]:
    """On several threads, gradients would otherwise be summed in any order, and a resumed run would drift."""
    before = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    filled = deterministic.fill_uninitialized_memory  # type: ignore[attr-defined]
    torch.use_deterministic_algorithms(device.type == "cpu")
    deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]  # It costs a tenth of a step.
    try:
        yield
    finally:
        deterministic.fill_uninitialized_memory = filled  # type: ignore[attr-defined]
        torch.use_deterministic_algorithms(before, warn_only=warn_only)


def minimise(loss: Callable[[], Tensor], parameters: list[Tensor], iterations: int, history: int = 100) -> None:
    """Fit a few parameters to all their data at once, by L-BFGS, as a logistic regression needs."""
    optimizer = torch.optim.LBFGS(parameters, max_iter=iterations, history_size=history, line_search_fn="strong_wolfe")

    def evaluate() -> Tensor:
        optimizer.zero_grad()
        total = loss()
        torch.autograd.backward(total)
        return total.detach()

    optimizer.step(evaluate)  # type: ignore[no-untyped-call]
