"""Opens onnxruntime sessions, and finds out what this machine can really run."""

import functools
import math
import os
from contextlib import redirect_stdout, suppress
from io import StringIO
from pathlib import Path
from typing import Literal

import numpy as np
import psutil
from onnx import parser

from emotone.engine._errors import ModelError
from emotone.engine._model import cuda
from emotone.engine._model.options import Device

# onnxruntime reports usage to its makers unless this is set before it is imported. Import it only through here.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime
from onnxruntime import InferenceSession, IOBinding, OrtValue

__all__ = ["IOBinding", "InferenceSession", "OrtValue", "Processor", "choose_processor", "open_session", "small_graph"]

Processor = Literal["cpu", "cuda"]

_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
_PROVIDER_OPTIONS = {
    "cpu": {},
    # By default the card's memory is taken in ever larger powers of two, and fp32 products lose 13 of their bits.
    "cuda": {"arena_extend_strategy": "kSameAsRequested", "use_tf32": "0"},
}
_TRIAL = "trial (float[N, N] x) => (float[N, N] y) { negative = Neg(x) y = MatMul(negative, x) }"
_FATAL_ONLY = 4
_CGROUP = Path("/sys/fs/cgroup")


def open_session(graph: Path | bytes, processor: Processor = "cpu", threads: int | None = None) -> InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or usable_cores()
    options.log_severity_level = _FATAL_ONLY
    options.enable_mem_pattern = False  # It plans for one input shape, and ours change with every call.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if processor == "cuda":  # Each weight gets exactly its own size, outside the arena that activations grow.
        options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
    providers = [_PROVIDERS[processor]]
    try:
        session = InferenceSession(graph, options, providers, [_PROVIDER_OPTIONS[processor]], enable_fallback=False)
    except Exception as error:  # onnxruntime's errors share no base class.
        remedy = 'If memory is short, set model.name = "small". Otherwise run `emotone doctor`.'
        raise ModelError(f"onnxruntime could not load the model: {error}. {remedy}") from error
    # onnxruntime lists CUDA on machines that have none, then quietly uses the CPU. Only the session knows.
    if session.get_providers()[0] != providers[0]:
        raise ModelError('CUDA did not initialise. Install the `cuda` extra, or set model.device = "cpu".')
    return session


def choose_processor(device: Device) -> Processor:
    if device != "cpu" and cuda_failure() is None:
        return "cuda"
    if device == "cuda":
        raise ModelError(
            f'model.device is "cuda", but CUDA did not initialise. {cuda_failure()} Or set model.device = "auto".'
        )
    return "cpu"


def small_graph(text: str) -> bytes:
    """A graph without weights, from ONNX's textual syntax."""
    graph: bytes = parser.parse_model(f'<ir_version: 11, opset_import: ["": 24]> {text}').SerializeToString()
    return graph


def usable_cores() -> int:
    """The physical cores, within this process's affinity and its container's CPU limit."""
    limits = [psutil.cpu_count(logical=False) or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = (int(word) for file in files for word in (_CGROUP / file).read_text().split())
            if quota > 0:
                limits.append(math.ceil(quota / period))
    return min(limits)


def free_memory(processor: Processor) -> int:
    """The bytes that a model could take now: of the card, or of the machine within its container's limit."""
    if processor == "cuda":
        return cuda.free_memory()
    limits = [psutil.virtual_memory().available]
    for folder, limit, usage, prefix in (
        (_CGROUP, "memory.max", "memory.current", ""),
        (_CGROUP / "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    ):
        with suppress(OSError, ValueError):
            unused = int((folder / limit).read_text()) - int((folder / usage).read_text())
            # Cached files count as used, but the kernel gives their memory up when it is needed.
            counts = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            limits.append(unused + sum(int(counts.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive")))
    return min(limits)


@functools.cache
def cuda_failure() -> str | None:
    """Why CUDA cannot be used, with the remedy. None if it can."""
    if cuda.driver_version() is None:  # This spares every start the slow trial below.
        return "There is no NVIDIA driver. Install one."
    if _PROVIDERS["cuda"] not in onnxruntime.get_available_providers():
        return "This onnxruntime is built without CUDA. Install onnxruntime-gpu in its place."
    # On a machine without CUDA both calls would print pages of errors about it.
    onnxruntime.set_default_logger_severity(_FATAL_ONLY)
    with redirect_stdout(StringIO()):
        onnxruntime.preload_dlls()
        try:
            # A session opens on any card. Only a run shows whether onnxruntime has code for it.
            open_session(small_graph(_TRIAL), "cuda").run(None, {"x": np.eye(2, dtype=np.float32)})
        except Exception as error:
            return cuda.explain_failure(error)
    return None
