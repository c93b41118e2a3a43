"""What a task is made from, besides its recipe."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import torch

from emotone.engine._inference.knowledge import WORDS_FILE
from emotone.train._corpora.sources import Corpora


@dataclass(frozen=True)
class Materials:
    backbone: Path
    corpora: Corpora
    device: torch.device
    shipped: Mapping[str, Path]
    """The runs that ship, by name."""

    @property
    def words(self) -> Path:
        """The knowledge graph's word vectors."""
        return self.shipped["graph"] / WORDS_FILE
