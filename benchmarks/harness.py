"""What the benchmarks share."""

import tomllib
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any

from emotone.bot._app import build_finder, open_model
from emotone.bot._config.loading import build_config, load_config
from emotone.engine import Engine, Meaning, open_networks, open_store
from emotone.engine._chat import care
from emotone.engine._model.model import Model
from emotone.engine._protocol import Responder
from emotone.export._shipped import ShippedModels
from emotone.train._evaluation.estimates import Estimate

AT_ONCE = 4
"""So many chats share each step of the model, and still get all their candidates."""


def open_as_served(model: str) -> AbstractAsyncContextManager[Responder]:
    """A model under the config that the bot would use."""
    config = load_config(None)
    return open_model(config.model_copy(update={"model": config.model.model_copy(update={"name": model})}))


def open_networks_as_served(model: str) -> AbstractAsyncContextManager[Model]:
    config = load_config(None)
    return open_networks(model, ShippedModels(config.bundles), config.model.options)


@asynccontextmanager
async def open_engine(responder: Responder, home: Path) -> AsyncIterator[Engine]:
    """An engine with a store of its own, which refuses nobody for their pace or the model's."""
    care._JUDGING_SECONDS = care._JUDGING_ALONE_SECONDS = 600  # noqa: SLF001
    config = build_config({"home": home, "limits": {"messages_per_minute": 0, "deadline_seconds": 600}}, "a benchmark")
    async with (
        open_store(home, home / "key") as store,
        Engine(responder, store, config.policy(seed=0), meaning=meaning_as_served()) as engine,
    ):
        yield engine


def meaning_as_served() -> Meaning:
    (meaning := Meaning()).prepare(lambda: build_finder(load_config(None))).join()
    return meaning


def with_interval(estimate: Estimate, scale: float = 100, places: int = 1) -> str:
    """A figure and its 95% interval, in percent by default."""
    value, low, high = (f"{scale * figure:.{places}f}" for figure in (estimate.value, estimate.low, estimate.high))
    return f"{value} ({low} to {high})"


def cases(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(name).read_text("utf-8"))
