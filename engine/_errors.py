"""Errors whose message names the cause and the remedy, and never holds a user's message."""

import sys
from importlib.util import find_spec


class EmotoneError(Exception):
    """The base of every error that Emotone raises on purpose."""


class EmotionError(EmotoneError, ValueError):
    """An emotion or an intensity that does not exist."""


class ModelError(EmotoneError):
    """A model that is missing, corrupt or cannot run on this device."""


class QueueFullError(ModelError):
    """The workers have more requests waiting than their queue holds."""


class TrainingError(EmotoneError):
    """A recipe, a corpus or a run folder that cannot be used."""


class StoreError(EmotoneError):
    """A database or a key that cannot be used."""


def require_cluster_extra(package: str, setting: str) -> None:
    if find_spec(package) is None:
        # A bare pip would miss the .venv that `make run` creates and nobody activates.
        python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
        raise EmotoneError(f'{setting} needs the cluster extra. In a clone, run: {python} -m pip install ".[cluster]"')
