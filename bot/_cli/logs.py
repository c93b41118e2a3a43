"""The standalone bot's log, which holds no token and no message text at any level."""

import logging
import sys
from collections.abc import Iterable

from emotone.engine import describe, logger


class _DiscreetFormatter(logging.Formatter):
    def __init__(self, secrets: Iterable[str]) -> None:
        super().__init__(datefmt="%Y-%m-%d %H:%M:%S")
        self._secrets = list(secrets)

    def format(self, record: logging.LogRecord) -> str:
        text = record.getMessage() if _is_ours(record) else _without_data(record)
        if record.exc_info and record.exc_info[1]:
            text += f": {describe(record.exc_info[1])}"
        for secret in self._secrets:
            text = text.replace(secret, "[secret]")
        return f"{self.formatTime(record, self.datefmt)} {record.levelname} {record.name}: {text}"


def configure_logging(level: str, secrets: Iterable[str]) -> None:
    """Libraries log whole payloads and URLs below WARNING, so `level` lowers only our own logger."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_DiscreetFormatter(secrets))
    handler.addFilter(lambda record: _is_ours(record) or record.levelno >= logging.WARNING)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logger.setLevel(level)


def _is_ours(record: logging.LogRecord) -> bool:
    return record.name.partition(".")[0] == logger.name


def _without_data(record: logging.LogRecord) -> str:
    """A library's wording and numbers, without the objects that it quotes. asyncio quotes them on later lines."""
    if not isinstance(record.msg, str):
        return type(record.msg).__name__
    if record.name == "asyncio":
        return record.msg.partition("\n")[0].partition("(")[0]
    values = record.args if isinstance(record.args, tuple) else ()
    try:
        return record.msg % tuple(value if isinstance(value, int | float) else "..." for value in values)
    except (TypeError, ValueError):
        return record.msg
