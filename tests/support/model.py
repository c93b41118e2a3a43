"""The real small model and finder, built once for the whole test run, and the mark of a test that needs a GPU."""

import pytest

from emotone.engine._memory.search import Meaning
from emotone.engine._model.bundle import Bundle
from emotone.engine._model.finder import open_finder
from emotone.engine._model.runtime import choose_processor
from emotone.export._shipped import ShippedModels, built_finder, bundle_folder

needs_cuda = pytest.mark.skipif(choose_processor("auto") != "cuda", reason="needs a CUDA device")


@pytest.fixture(scope="session")
def finder_folder(tmp_path_factory):
    """It stays open, so that every engine shares it."""
    folder = built_finder(tmp_path_factory.mktemp("bundles"))
    _held = open_finder(folder)
    yield folder


@pytest.fixture
def meaning(finder_folder):
    (ready := Meaning()).prepare(lambda: finder_folder).join()
    return ready


@pytest.fixture(scope="session")
def model_cache(finder_folder):
    """A folder for EMOTONE_CACHE that already holds `small` and the finder."""
    cache = finder_folder.parent
    ShippedModels(cache).build("small", "int8")
    return cache


@pytest.fixture(scope="session")
def small_bundle(model_cache):
    return Bundle.open(bundle_folder("small", "int8", model_cache))
