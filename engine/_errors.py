"""Our errors name the cause and the remedy, and never hold a user's message.

Any other is logged without its message, which could quote a user or a token.
"""

import logging
import sqlite3
import sys
import traceback
from importlib.util import find_spec

logger = logging.getLogger("emotone")


class EmotoneError(Exception):
    """The base of every error that Emotone raises on purpose."""


class EmotionError(EmotoneError, ValueError):
    """An emotion or an intensity that does not exist."""


class PersonaError(EmotoneError, ValueError):
    """A persona that is too long, or is no description."""


class NoteError(EmotoneError, ValueError):
    """A note that cannot be kept, worded for the user."""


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


def log_failure(doing: str, error: BaseException) -> None:
    logger.error("Could not %s: %s", doing, describe(error))


def describe(error: BaseException) -> str:
    """One line for an error that we expect; for any other, the types and frames of it and of its causes."""
    if isinstance(error, EmotoneError):
        return str(error)
    lines: list[str] = []
    seen: set[int] = set()
    cause: BaseException | None = error
    while cause is not None and id(cause) not in seen:
        seen.add(id(cause))
        lines += [f"{_name(cause)}\n", *traceback.format_tb(cause.__traceback__)]
        cause = cause.exceptions[0] if isinstance(cause, BaseExceptionGroup) else cause.__cause__
    return "".join(lines).rstrip()


def _name(error: BaseException) -> str:
    name = type(error).__name__
    if isinstance(error, OSError) and error.strerror:
        return f"{name}: {error.strerror}"
    return f"{name}: {error}" if isinstance(error, sqlite3.OperationalError) else name
