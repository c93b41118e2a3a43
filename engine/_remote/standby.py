"""A gateway's own screen for a crisis, for when no worker answers."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from threading import Lock, Thread
from typing import TYPE_CHECKING

from emotone.engine._errors import EmotoneError, logger
from emotone.engine._protocol import Alarm
from emotone.engine._respond.phrases import alarm_by_words

if TYPE_CHECKING:
    from emotone.engine._respond.guards import Guards


class Standby:
    """The readers are built ahead, but opened only when needed, so they cost no memory while the workers are well."""

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._guards: Guards | None = None
        self._opening = Lock()

    def prepare(self, built_readers: Callable[[], Path]) -> Thread:
        """In a daemon thread, so that neither the start nor the end of the bot waits for a download."""

        def build() -> None:
            try:
                self._folder = built_readers()
            except EmotoneError as error:
                logger.warning("While no worker answers, only plain words for a crisis will get care. %s", error)

        thread = Thread(target=build, daemon=True)
        thread.start()
        return thread

    async def screen(self, text: str) -> Alarm | None:
        if self._folder is None:
            return alarm_by_words(text)
        return await asyncio.to_thread(self._read, self._folder, text)

    def _read(self, folder: Path, text: str) -> Alarm | None:
        from emotone.engine._model.bundle import Readers  # These load onnxruntime.
        from emotone.engine._model.reader import Reader
        from emotone.engine._respond.guards import Guards

        with self._opening:
            self._guards = self._guards or Guards(Reader(Readers.open(folder)))
        return self._guards.screen(text)
