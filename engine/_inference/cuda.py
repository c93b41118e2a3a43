"""Says why CUDA would not start, which onnxruntime does not."""

import ctypes
import os

_CUDA_MAJOR = 13
_DRIVER = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"
_LIBRARIES = {
    "CUDA 13": ("cudart64_13.dll", "cublas64_13.dll") if os.name == "nt" else ("libcudart.so.13", "libcublas.so.13"),
    "cuDNN 9": ("cudnn64_9.dll",) if os.name == "nt" else ("libcudnn.so.9",),
}
_OUT_OF_MEMORY = ("out of memory", "failed to allocate memory", "alloc_failed", "is smaller than requested bytes")


def driver_version() -> int | None:
    """The newest CUDA that the NVIDIA driver runs, as 1000 * major + 10 * minor. None without a driver."""
    try:
        driver, version = ctypes.CDLL(_DRIVER), ctypes.c_int()
    except OSError:
        return None
    driver.cuDriverGetVersion(ctypes.byref(version))
    return version.value


def explain_failure() -> str:
    """The cause and its remedy. Call it after onnxruntime has looked for its libraries."""
    if (version := driver_version()) is None:
        return "There is no NVIDIA driver. Install one."
    if version < 1000 * _CUDA_MAJOR:
        supported = f"{version // 1000}.{version % 1000 // 10}"
        return f"The NVIDIA driver runs CUDA up to {supported}, and onnxruntime needs {_CUDA_MAJOR}. Update the driver."
    for product, libraries in _LIBRARIES.items():
        for library in libraries:
            try:
                ctypes.CDLL(library)
            except OSError:
                return f"onnxruntime needs {product}, but {library} was not found. Install Emotone's `cuda` extra."
    return "Check that nvidia-smi lists a GPU with free memory, and that onnxruntime-gpu is installed."


def is_out_of_memory(error: Exception) -> bool:
    """onnxruntime has no class for it."""
    return any(sign in str(error).lower() for sign in _OUT_OF_MEMORY)
