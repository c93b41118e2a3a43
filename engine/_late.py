"""A network that the Engine can do without, and so never waits to download."""

from collections.abc import Callable
from pathlib import Path
from threading import Lock, Thread
from typing import Generic, TypeVar

from emotone.engine._errors import EmotoneError, logger

Network = TypeVar("Network")


class LateNetwork(Generic[Network]):
    """Its files are built ahead, but it opens at its first use, so it costs no memory until then."""

    def __init__(self, open_folder: Callable[[Path], Network], without_it: str) -> None:
        """`without_it` tells the owner what is lost if it cannot be built or opened."""
        self._open_folder, self._without_it = open_folder, without_it
        self._folder: Path | None = None
        self._network: Network | None = None
        self._opening = Lock()

    def prepare(self, built: Callable[[], Path]) -> Thread:
        """In a daemon thread, so that neither the start nor the end of the bot waits for a download."""

        def build() -> None:
            try:
                self._folder = built()
            except EmotoneError as error:
                logger.warning("%s %s", self._without_it, error)

        thread = Thread(target=build, daemon=True)
        thread.start()
        return thread

    def get(self) -> Network | None:
        """None until it is built. The first call after that blocks while it opens."""
        with self._opening:
            if folder := self._folder:
                self._folder = None
                try:
                    self._network = self._open_folder(folder)
                except EmotoneError as error:
                    logger.warning("%s %s", self._without_it, error)
            return self._network
