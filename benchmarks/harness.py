"""What the benchmarks share."""

from contextlib import AbstractAsyncContextManager

from emotone.bot._assembly import open_model
from emotone.bot._config_loading import load_config
from emotone.bot._model import open_networks
from emotone.engine._inference.model import Model
from emotone.engine._protocol import Responder


def open_as_served(model: str) -> AbstractAsyncContextManager[Responder]:
    """A model under the config that the bot would use."""
    config = load_config(None)
    return open_model(config.model_copy(update={"model": config.model.model_copy(update={"name": model})}))


def open_networks_as_served(model: str) -> AbstractAsyncContextManager[Model]:
    config = load_config(None)
    return open_networks(model, config.bundles, config.model.options)
