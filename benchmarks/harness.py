"""What the benchmarks share."""

from contextlib import AbstractAsyncContextManager

from emotone.bot._app import open_model
from emotone.bot._config.loading import load_config
from emotone.engine import open_networks
from emotone.engine._model.model import Model
from emotone.engine._protocol import Responder
from emotone.export._shipped import ShippedModels


def open_as_served(model: str) -> AbstractAsyncContextManager[Responder]:
    """A model under the config that the bot would use."""
    config = load_config(None)
    return open_model(config.model_copy(update={"model": config.model.model_copy(update={"name": model})}))


def open_networks_as_served(model: str) -> AbstractAsyncContextManager[Model]:
    config = load_config(None)
    return open_networks(model, ShippedModels(config.bundles), config.model.options)
