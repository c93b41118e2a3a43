"""A gateway's own screen for a crisis, for when no worker answers."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

from emotone.engine._late import LateNetwork
from emotone.engine._protocol import Alarm
from emotone.engine._respond.phrases import alarm_by_words

if TYPE_CHECKING:
    from emotone.engine._respond.guards import Guards


class Standby(LateNetwork["Guards"]):
    def __init__(self) -> None:
        super().__init__(_open_guards, "While no worker answers, only plain words for a crisis will get care.")

    async def screen(self, text: str) -> Alarm | None:
        guards = await asyncio.to_thread(self.get)
        return await asyncio.to_thread(guards.screen, text) if guards else alarm_by_words(text)


def _open_guards(folder: Path) -> "Guards":
    from emotone.engine._model.bundle import Readers  # These load onnxruntime.
    from emotone.engine._model.reader import Reader
    from emotone.engine._respond.guards import Guards

    return Guards(Reader(Readers.open(folder)))
