"""The real small model, built once for the whole test run, and the mark of a test that needs a GPU."""

import pytest

from emotone.engine._model.bundle import Bundle
from emotone.engine._model.runtime import choose_processor
from emotone.export._shipped import ShippedModels, bundle_folder

needs_cuda = pytest.mark.skipif(choose_processor("auto") != "cuda", reason="needs a CUDA device")


@pytest.fixture(scope="session")
def model_cache(tmp_path_factory):
    """A folder for EMOTONE_CACHE that already holds `small`."""
    cache = tmp_path_factory.mktemp("bundles")
    ShippedModels(cache).build("small", "int8")
    return cache


@pytest.fixture(scope="session")
def small_bundle(model_cache):
    return Bundle.open(bundle_folder("small", "int8", model_cache))
