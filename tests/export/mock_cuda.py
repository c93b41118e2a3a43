"""Builds mock_cuda.c, and runs a function in a process where it stands in for CUDA."""

import ctypes
import os
import re
import subprocess
import sys
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path

SOURCE = Path(__file__).with_suffix(".c")
PROVIDER = Path(find_spec("onnxruntime").origin).parent / "capi" / "libonnxruntime_providers_cuda.so"
LIBRARIES = ("libcuda.so.1", "libcudart.so.13", "libcublas.so.13", "libcublasLt.so.13", "libcurand.so.10")
NO_KERNEL_IMAGE, ILLEGAL_ADDRESS = 209, 700


def build(folder):
    """One library, under all five names."""
    linked = subprocess.run(["nm", "-D", "--undefined-only", PROVIDER], capture_output=True, text=True, check=True)
    versions, stubs = defaultdict(str), ""
    for name, version in re.findall(r" U (_*cu\w+)@?(\S*)", linked.stdout):
        stubs += f"__attribute__((weak)) long {name}(void) {{ return 0; }}\n"
        versions[version] += f"{name}; "
    (folder / "stubs.c").write_text(stubs)
    (folder / "versions").write_text("".join(f"{name} {{ {names}}};\n" for name, names in versions.items() if name))
    command = ["cc", "-shared", "-fPIC", "-o", "mock.so", SOURCE, "stubs.c", "-Wl,--version-script=versions"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "mock.so"


def run(library, folder, function, *arguments, without=None):
    """The loader reads its path once, so this takes a new process."""
    for name in set(LIBRARIES) - {without}:
        (folder / name).symlink_to(library)
    code = f"import sys, {function.__module__} as module; module.{function.__name__}(*sys.argv[1:])"
    done = subprocess.run(
        [sys.executable, "-X", "faulthandler", "-c", code, *map(str, arguments)],
        cwd=SOURCE.parents[2],
        env=os.environ | {"LD_LIBRARY_PATH": str(folder)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr


class Card:
    """The mock's variables, in such a process."""

    def __init__(self):
        library = ctypes.CDLL(LIBRARIES[0])
        self.budget, self.used = (ctypes.c_size_t.in_dll(library, f"mock_{name}") for name in ("budget", "used"))
        self.launch_error = ctypes.c_int.in_dll(library, "mock_launch_error")
        self.tf32_asked = ctypes.c_int.in_dll(library, "mock_tf32_asked")
