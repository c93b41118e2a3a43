"""How a bundle is run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Device = Literal["auto", "cpu", "cuda"]


@dataclass(frozen=True)
class InferenceOptions:
    device: Device = "auto"
    threads: int | None = None
    """Unset, as many as the machine or its container allows."""
    candidates: int = 4
    context_tokens: int = 1024
    prefix_cache_mb: int = 512
    graph: Path | None = None
    """The folder that `emotone graph grow` writes."""
