"""Chooses the model, builds its bundle on the first run, and opens it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Thread

from emotone.engine._errors import ModelError
from emotone.engine._inference import cuda
from emotone.engine._inference.bundle import PRECISION, Bundle, DamagedBundleError, Precision, decoder_files
from emotone.engine._inference.model import Model
from emotone.engine._inference.runtime import Processor, choose_processor, usable_memory
from emotone.engine._options import InferenceOptions
from emotone.engine._protocol import Responder
from emotone.engine._responding.responder import ModelResponder
from emotone.export._shipped import DOWNLOAD_GB, RUNS, bundle_folder

_log = logging.getLogger("emotone")

_MEMORY_FOR_DEFAULT = 5.5 * 2**30  # What a machine sold with 6 GB reports.


@dataclass(frozen=True)
class _Choice:
    name: str
    folder: Path
    processor: Processor

    @property
    def shipped(self) -> bool:
        return self.name in DOWNLOAD_GB

    @property
    def precision(self) -> Precision:
        return PRECISION[self.processor]

    def describe(self, *, fused: bool) -> str:
        precision = self.precision if fused else "fp32"
        return f"Model {self.name}, on {'CUDA' if self.processor == 'cuda' else 'the CPU'} ({precision})."


@asynccontextmanager
async def open_responder(name: str | None, cache: Path, options: InferenceOptions) -> AsyncIterator[Responder]:
    async with open_networks(name, cache, options) as model:
        yield ModelResponder(model.reader, model.generator, options.candidates)


@asynccontextmanager
async def open_networks(name: str | None, cache: Path, options: InferenceOptions) -> AsyncIterator[Model]:
    model = await _load_beside_the_loop(name, cache, options)
    try:
        yield model
    finally:
        await model.generator.close()


def check_model(name: str | None, cache: Path, options: InferenceOptions) -> list[str]:
    """Describe the model and the device, without downloading or building anything."""
    choice = _choose(name, cache, options)
    idle_gpu = options.device == "auto" and choice.processor == "cpu" and cuda.driver_version() is not None
    notes = [f"The GPU is not in use. {cuda.explain_failure()}"] if idle_gpu else []
    if not choice.folder.exists():
        unbuilt = f"It is not built yet: the first run downloads {DOWNLOAD_GB[choice.name]} GB."
        return [choice.describe(fused=choice.name != "epbot"), *notes, unbuilt]
    with _opened(choice) as bundle:
        fused = bundle.manifest.family == "cvae"
        for file in {*bundle.manifest.checksums, *(decoder_files(choice.precision) if fused else ())}:
            bundle.file(file)
    return [choice.describe(fused=fused), *notes, f"Its files in {choice.folder} are whole."]


async def _load_beside_the_loop(name: str | None, cache: Path, options: InferenceOptions) -> Model:
    """In a daemon thread: after Ctrl-C, the exit would wait for `to_thread` to finish a download of gigabytes."""
    loaded = Future[Model]()
    loaded.set_running_or_notify_cancel()

    def load() -> None:
        try:
            loaded.set_result(_load(name, cache, options))
        except BaseException as error:
            loaded.set_exception(error)

    Thread(target=load, daemon=True).start()
    return await asyncio.wrap_future(loaded)


def _load(name: str | None, cache: Path, options: InferenceOptions) -> Model:
    choice = _choose(name, cache, options)
    if not choice.folder.exists():
        from emotone.export._bundle import build_bundle  # Slow to import, and needed once.

        _log.info(
            "First run of the %s model: downloading up to %s GB, then building it.",
            choice.name,
            DOWNLOAD_GB[choice.name],
        )
        build_bundle(RUNS[choice.name], RUNS["reader"], choice.folder, [choice.precision])
    with _opened(choice) as bundle:
        model = Model.load(bundle, options, choice.processor)
    _log.info("%s", choice.describe(fused=bundle.manifest.family == "cvae"))
    return model


def _choose(name: str | None, cache: Path, options: InferenceOptions) -> _Choice:
    processor = choose_processor(options.device)
    name = name or ("default" if processor == "cuda" or usable_memory() >= _MEMORY_FOR_DEFAULT else "small")
    if name in DOWNLOAD_GB:
        return _Choice(name, bundle_folder(name, PRECISION[processor], cache), processor)
    if not (folder := Path(name).expanduser()).is_dir():
        raise ModelError(f"There is no model {name}. Name {', '.join(DOWNLOAD_GB)}, or a folder from `emotone export`.")
    return _Choice(name, folder, processor)


@contextmanager
def _opened(choice: _Choice) -> Iterator[Bundle]:
    try:
        yield Bundle.open(choice.folder)
    except DamagedBundleError as error:
        if not choice.shipped:
            raise
        raise DamagedBundleError(error.folder, error.file, "Delete that folder; the next start rebuilds it.") from None
