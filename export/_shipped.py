"""The trained weights that ship in the package, and where their bundles go."""

import hashlib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from emotone.engine._errors import ModelError
from emotone.engine._model.bundle import FORMAT, Precision
from emotone.engine._model.knowledge import WORDS_FILE
from emotone.engine._model.provenance import PROVENANCE_FILE

if TYPE_CHECKING:
    from emotone.train._graph.triples import OnnxExtractor

RUNS = {
    name: Path(__file__).parent / "weights" / name
    for name in ("graph", "extractor", "finder", "reader", "multilingual", "small", "default", "epbot")
}
WORDS = RUNS["graph"] / WORDS_FILE
DOWNLOAD_GB = {"default": 6.7, "small": 1.3, "epbot": 1.1}
"""Each shipped model, with the size of its three backbones."""
MEMORY_GB = {"default": {"cuda": 7.6, "cpu": 5.5}, "small": {"cuda": 1.8, "cpu": 1.7}}
"""What must be free to serve each model that may be picked, best first.

On a card that is the fp16 weights, the cache of the smallest batch, and about 0.9 GB for the reader and the work.
"""
_BUILD = b"2"
"""Increase this whenever the same weights give a better graph, so that cached bundles are rebuilt."""


def bundle_folder(name: str, precision: Precision, cache: Path) -> Path:
    return cache / f"{name}-{precision}-{_version(name, 'reader', 'multilingual')}"


def built_readers(cache: Path) -> Path:
    """The folder of the shipped readers, without a generator. Its first use downloads and builds them."""
    if not (folder := cache / f"readers-{_version('reader', 'multilingual')}").exists():
        from emotone.export._bundle import build_readers  # Slow to import, and needed once.

        build_readers(RUNS["reader"], RUNS["multilingual"], folder)
    return folder


def built_finder(cache: Path) -> Path:
    """The same for the finder, whose backbone is the reader's."""
    if not (folder := cache / f"finder-{_version('finder')}").exists():
        from emotone.export._bundle import build_finder  # Slow to import, and needed once.

        build_finder(RUNS["finder"], folder)
    return folder


def _version(*runs: str) -> str:
    """Named after the weights, so that an upgrade which changes them builds afresh."""
    try:
        records = b"".join((RUNS[run] / PROVENANCE_FILE).read_bytes() for run in runs)
    except OSError as error:
        raise ModelError(f"{error.filename} is missing. Install Emotone again.") from None
    return f"v{FORMAT}-{hashlib.sha256(records + _BUILD).hexdigest()[:10]}"


def open_extractor() -> "OnnxExtractor":
    """The shipped relation extractor. Its first use downloads the backbone, unless the reader has already."""
    from emotone.export._skeleton import fill  # These are slow to import, and only growing needs them.
    from emotone.export._weights import Weights
    from emotone.train._graph.triples import OnnxExtractor

    weights = Weights(RUNS["extractor"])
    with TemporaryDirectory() as scratch:
        fill(weights, graph := Path(scratch, "extractor.onnx"))
        return OnnxExtractor(graph, weights.backbone)


class ShippedModels:
    """The engine's catalogue of models. Their bundles are kept in the folder `cache`."""

    download_gb = DOWNLOAD_GB
    memory_gb = MEMORY_GB

    def __init__(self, cache: Path) -> None:
        self._cache = cache

    def folder(self, name: str, precision: Precision) -> Path:
        return bundle_folder(name, precision, self._cache)

    def build(self, name: str, precision: Precision) -> None:
        from emotone.export._bundle import build_bundle  # Slow to import, and needed once.

        build_bundle(RUNS[name], RUNS["reader"], self.folder(name, precision), [precision], RUNS["multilingual"])
