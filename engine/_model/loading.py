"""Chooses the model, builds its bundle on the first run, and opens it."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from threading import Thread
from typing import Protocol

from emotone.engine._errors import ModelError, logger
from emotone.engine._model import cuda
from emotone.engine._model.bundle import PRECISION, Bundle, DamagedBundleError, Precision, decoder_files
from emotone.engine._model.model import Model
from emotone.engine._model.options import InferenceOptions
from emotone.engine._model.runtime import Processor, choose_processor, cuda_failure, free_memory


class Catalogue(Protocol):
    """The models that can be asked for by name."""

    @property
    def download_gb(self) -> Mapping[str, float]:
        """Each model's name, with the size of its first download."""

    @property
    def memory_gb(self) -> Mapping[str, Mapping[str, float]]:
        """The models that may be picked, best first, with the free memory that each needs on each processor."""

    def folder(self, name: str, precision: Precision) -> Path:
        """Where its bundle is, or will be."""

    def build(self, name: str, precision: Precision) -> None: ...


@dataclass(frozen=True)
class ModelChoice:
    name: str
    folder: Path
    processor: Processor
    reasons: tuple[str, ...]
    """Why each better choice was passed over."""
    ships: bool

    @property
    def precision(self) -> Precision:
        return PRECISION[self.processor]

    def describe(self, *, fused: bool) -> str:
        precision = self.precision if fused else "fp32"
        return f"Model {self.name}, on {'CUDA' if self.processor == 'cuda' else 'the CPU'} ({precision})."


@asynccontextmanager
async def open_networks(name: str | None, shipped: Catalogue, options: InferenceOptions) -> AsyncIterator[Model]:
    """The reader and the generator without a Responder around them, as an evaluation needs them."""
    model = await _load_beside_the_loop(name, shipped, options)
    try:
        yield model
    finally:
        await model.generator.close()


def check_model(name: str | None, shipped: Catalogue, options: InferenceOptions) -> list[str]:
    """Describe the model and the device, without downloading or building anything."""
    choice = choose_model(name, shipped, options)
    if not choice.folder.exists():
        unbuilt = f"It is not built yet: the first run downloads {shipped.download_gb[choice.name]} GB."
        return [choice.describe(fused=choice.name != "epbot"), *choice.reasons, unbuilt]
    with _opened(choice) as bundle:
        fused = bundle.manifest.family == "cvae"
        for file in {*bundle.manifest.checksums, *(decoder_files(choice.precision) if fused else ())}:
            bundle.file(file)
    return [choice.describe(fused=fused), *choice.reasons, f"Its files in {choice.folder} are whole."]


async def _load_beside_the_loop(name: str | None, shipped: Catalogue, options: InferenceOptions) -> Model:
    """Load in a daemon thread. With `to_thread`, Ctrl-C would wait for a download of gigabytes to finish."""
    loaded = Future[Model]()
    loaded.set_running_or_notify_cancel()

    def load() -> None:
        try:
            loaded.set_result(_load(name, shipped, options))
        except BaseException as error:
            loaded.set_exception(error)

    Thread(target=load, daemon=True).start()
    return await asyncio.wrap_future(loaded)


def _load(name: str | None, shipped: Catalogue, options: InferenceOptions) -> Model:
    choice = choose_model(name, shipped, options)
    for reason in choice.reasons:
        logger.warning("%s", reason)
    if not choice.folder.exists():
        logger.info(
            "First run of the %s model: downloading up to %s GB, then building it.",
            choice.name,
            shipped.download_gb[choice.name],
        )
        shipped.build(choice.name, choice.precision)
    with _opened(choice) as bundle:
        model = Model.load(bundle, options, choice.processor)
    logger.info("%s", choice.describe(fused=bundle.manifest.family == "cvae"))
    return model


def choose_model(named: str | None, shipped: Catalogue, options: InferenceOptions) -> ModelChoice:
    """The best model that fits, on the fastest processor where it does. It runs on the CPU if the card is too small."""
    processors: list[Processor] = [choose_processor(options.device)]
    reasons = []
    if options.device == "auto" and processors == ["cuda"]:
        processors.append("cpu")
    elif options.device == "auto" and cuda.driver_version() is not None:
        reasons.append(f"The GPU is not in use. {cuda_failure()}")
    # If none fits, the last is tried all the same, as the needs are estimates.
    for name, processor in product([named] if named else shipped.memory_gb, processors):
        needed, free = shipped.memory_gb.get(name, {}).get(processor, 0), free_memory(processor) / 1e9
        if needed <= free:
            break
        place = "on the GPU" if processor == "cuda" else "of memory"
        reasons.append(f"The {name} model needs {needed} GB {place}, and {free:.1f} GB are free now.")
    if name in shipped.download_gb:
        folder = shipped.folder(name, PRECISION[processor])
    elif not (folder := Path(name).expanduser()).is_dir():
        names = ", ".join(shipped.download_gb)
        raise ModelError(f"There is no model {name}. Name {names}, or a folder from `emotone export`.")
    return ModelChoice(name, folder, processor, tuple(reasons), name in shipped.download_gb)


@contextmanager
def _opened(choice: ModelChoice) -> Iterator[Bundle]:
    try:
        bundle = Bundle.open(choice.folder)
        bundle.check_manifest(choice.precision)
        yield bundle
    except DamagedBundleError as error:
        if not choice.ships:
            raise
        raise error.of_a_shipped_model() from None
