"""Logs a failure without its message, which could quote a user or a token."""

import logging
import sqlite3
import traceback

from emotone.engine._errors import EmotoneError

logger = logging.getLogger("emotone")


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
