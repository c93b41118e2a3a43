"""Chooses the model, builds its bundle on the first run, and opens it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from threading import Thread

from emotone.engine._errors import ModelError
from emotone.engine._inference import cuda
from emotone.engine._inference.bundle import PRECISION, Bundle, DamagedBundleError, Precision, decoder_files
from emotone.engine._inference.model import Model
from emotone.engine._inference.runtime import Processor, choose_processor, cuda_failure, free_memory
from emotone.engine._options import InferenceOptions
from emotone.engine._protocol import LocalResponder, Request, Response, Turn
from emotone.engine._responding.responder import ModelResponder
from emotone.export._shipped import DOWNLOAD_GB, MEMORY_GB, RUNS, bundle_folder

_log = logging.getLogger("emotone")

_TRIAL = Request((Turn("user", "I went for a walk in the park today."),), seed=0)


@dataclass(frozen=True)
class _Choice:
    name: str
    folder: Path
    processor: Processor
    reasons: tuple[str, ...]
    """Why each better choice was passed over."""

    @property
    def shipped(self) -> bool:
        return self.name in DOWNLOAD_GB

    @property
    def precision(self) -> Precision:
        return PRECISION[self.processor]

    def describe(self, *, fused: bool) -> str:
        precision = self.precision if fused else "fp32"
        return f"Model {self.name}, on {'CUDA' if self.processor == 'cuda' else 'the CPU'} ({precision})."


class _ServedModel(ModelResponder):
    def __init__(self, model: Model, candidates: int) -> None:
        super().__init__(model.reader, model.generator, candidates)
        self._room = partial(model.room, candidates)
        self._in_doubt = False
        self._trying = asyncio.Lock()

    @property
    def room(self) -> int:
        return self._room()

    async def respond(self, request: Request) -> Response:
        try:
            return await super().respond(request)
        except Exception:
            self._in_doubt = True
            raise

    async def works(self) -> bool:
        """After a failure, a plain message shows whether the fault lay with that request or lies with the model."""
        async with self._trying:
            if self._in_doubt:
                with suppress(Exception):
                    await self.respond(_TRIAL)
                    self._in_doubt = False
            return not self._in_doubt


@asynccontextmanager
async def open_responder(name: str | None, cache: Path, options: InferenceOptions) -> AsyncIterator[LocalResponder]:
    async with open_networks(name, cache, options) as model:
        yield _ServedModel(model, options.candidates)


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
    if not choice.folder.exists():
        unbuilt = f"It is not built yet: the first run downloads {DOWNLOAD_GB[choice.name]} GB."
        return [choice.describe(fused=choice.name != "epbot"), *choice.reasons, unbuilt]
    with _opened(choice) as bundle:
        fused = bundle.manifest.family == "cvae"
        for file in {*bundle.manifest.checksums, *(decoder_files(choice.precision) if fused else ())}:
            bundle.file(file)
    return [choice.describe(fused=fused), *choice.reasons, f"Its files in {choice.folder} are whole."]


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
    for reason in choice.reasons:
        _log.warning("%s", reason)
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


def _choose(named: str | None, cache: Path, options: InferenceOptions) -> _Choice:
    """The best model that fits, on the fastest processor where it does. A small card never costs the better model."""
    processors: list[Processor] = [choose_processor(options.device)]
    reasons = []
    if options.device == "auto" and processors == ["cuda"]:
        processors.append("cpu")
    elif options.device == "auto" and cuda.driver_version() is not None:
        reasons.append(f"The GPU is not in use. {cuda_failure()}")
    # If none fits, the last is tried all the same, as the needs are estimates.
    for name, processor in product([named] if named else MEMORY_GB, processors):
        needed, free = MEMORY_GB.get(name, {}).get(processor, 0), free_memory(processor) / 1e9
        if needed <= free:
            break
        place = "on the GPU" if processor == "cuda" else "of memory"
        reasons.append(f"The {name} model needs {needed} GB {place}, and {free:.1f} GB are free now.")
    if name in DOWNLOAD_GB:
        folder = bundle_folder(name, PRECISION[processor], cache)
    elif not (folder := Path(name).expanduser()).is_dir():
        raise ModelError(f"There is no model {name}. Name {', '.join(DOWNLOAD_GB)}, or a folder from `emotone export`.")
    return _Choice(name, folder, processor, tuple(reasons))


@contextmanager
def _opened(choice: _Choice) -> Iterator[Bundle]:
    try:
        bundle = Bundle.open(choice.folder)
        bundle.check_manifest(choice.precision)
        yield bundle
    except DamagedBundleError as error:
        if not choice.shipped:
            raise
        raise DamagedBundleError(error.folder, error.file, "Delete that folder; the next start rebuilds it.") from None
