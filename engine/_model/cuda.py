"""Asks CUDA what onnxruntime does not tell: why it would not start, and how much of the card is free."""

import ctypes
import os

_CUDA_MAJOR = 13
_DRIVER = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"
_RUNTIME = "cudart64_13.dll" if os.name == "nt" else "libcudart.so.13"
_LIBRARIES = {
    "CUDA 13": _RUNTIME,
    "cuBLAS 13": "cublas64_13.dll" if os.name == "nt" else "libcublas.so.13",
    "cuRAND 10": "curand64_10.dll" if os.name == "nt" else "libcurand.so.10",
}
"""What onnxruntime cannot start without. cuDNN is optional."""
TOO_LITTLE_MEMORY = (
    "The GPU is out of memory. Close other programs on it, lower model.context_tokens, "
    'or set model.name = "small" or model.device = "cpu".'
)
_OUT_OF_MEMORY = ("out of memory", "failed to allocate memory", "alloc_failed", "is smaller than requested bytes")


def driver_version() -> int | None:
    """The newest CUDA that the NVIDIA driver runs, as 1000 * major + 10 * minor. None without a driver."""
    try:
        driver, version = ctypes.CDLL(_DRIVER), ctypes.c_int()
    except OSError:
        return None
    driver.cuDriverGetVersion(ctypes.byref(version))
    return version.value


def free_memory() -> int:
    """The card's free bytes. Call it once CUDA is known to work."""
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    ctypes.CDLL(_RUNTIME).cudaMemGetInfo(ctypes.byref(free), ctypes.byref(total))
    return free.value


def explain_failure(error: Exception) -> str:
    """The cause of a failed trial on a machine with a driver, and its remedy."""
    if (version := driver_version() or 0) < 1000 * _CUDA_MAJOR:
        supported = f"{version // 1000}.{version % 1000 // 10}"
        return f"The NVIDIA driver runs CUDA up to {supported}, and onnxruntime needs {_CUDA_MAJOR}. Update the driver."
    if "no kernel image" in str(error):
        return "This build of onnxruntime has no code for this card. Build onnxruntime for it, or use another card."
    if is_out_of_memory(error):
        return "The card has no free memory. Close the programs that nvidia-smi lists."
    for product, library in _LIBRARIES.items():
        try:
            ctypes.CDLL(library)
        except OSError:
            return f"onnxruntime needs {product}, but {library} was not found. Install Emotone's `cuda` extra."
    return "Check that nvidia-smi lists a GPU, and that onnxruntime-gpu is installed."


def is_out_of_memory(error: Exception) -> bool:
    """Judged by the message, since onnxruntime has no error class for this."""
    return any(sign in str(error).lower() for sign in _OUT_OF_MEMORY)
