"""What the parts of the store have in common."""

from dataclasses import dataclass

from emotone.engine._rate import Clock
from emotone.engine._store._cipher import Cipher
from emotone.engine._store._database import Database


@dataclass(frozen=True)
class Part:
    _database: Database
    _cipher: Cipher
    _clock: Clock
