"""Where a network's weights came from. A run folder holds one such record, and a bundle's manifest one per network."""

import hashlib
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from emotone.engine._errors import ModelError

PROVENANCE_FILE = "run.json"
WEIGHTS_FILE = "weights.safetensors"


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Provenance(BaseModel):
    format: Literal[1, 2] = 2
    """Format 2 may have a dial, which an older Emotone would wrongly merge into the backbone."""
    network: Literal[
        "reader",
        "multilingual",
        "generator",
        "voice",
        "graph",
        "extractor",
        "finder",
        "detector",
        "epbot",
        "seq2seq",
        "classifier",
    ]
    backbone: str
    revision: str
    backbone_sha256: str
    weights_sha256: str = ""
    graph_sha256: str = ""
    """The graph's word vectors that it learnt to read, if any."""
    dialogues_sha256: str = ""
    """The owner's dialogues that it learnt, if any: as they were read, however their file was saved."""
    adapter_scale: float
    licence: str
    recipe: dict[str, Any]
    steps: int = 0
    minutes: float = 0
    validation: dict[str, float] = {}
    thresholds: dict[str, float] = {}
    """Those of a `care` head."""

    @classmethod
    def read(cls, run: Path) -> "Provenance":
        try:
            return cls.model_validate_json((run / PROVENANCE_FILE).read_bytes())
        except OSError:
            raise ModelError(f"{run} holds no trained weights. Name a folder that `emotone train` wrote.") from None
        except ValidationError:
            raise ModelError(
                f"{run / PROVENANCE_FILE} is damaged or from a newer Emotone. Upgrade Emotone, or train again."
            ) from None
