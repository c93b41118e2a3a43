"""What a task is made from, besides its recipe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from emotone.engine._model.knowledge import WORDS_FILE
from emotone.train._corpora.sources import Corpora
from emotone.train._corpora.voice import Chat


@dataclass(frozen=True)
class Materials:
    backbone: Path
    corpora: Corpora
    device: torch.device
    shipped: Mapping[str, Path]
    """The runs that ship, by name."""
    own_dialogues: Sequence[Chat] = ()

    @property
    def words(self) -> Path:
        """The knowledge graph's word vectors."""
        return self.shipped["graph"] / WORDS_FILE
