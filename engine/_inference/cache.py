"""The decoder's key-value cache: one row for each sequence in the batch, which onnxruntime writes in place."""

import math
import mmap
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from emotone.engine._errors import ModelError
from emotone.engine._inference.bundle import DecoderShape
from emotone.engine._inference.runtime import IOBinding, OrtValue, Processor, open_session, small_graph

Prefix = NDArray[Any]
"""The start of a row: (keys and values of each layer, heads, tokens, head size)."""

_COPY_A_ROW = """copy (int64[P, R, W] before, int64[1] source, int64[P] targets) => (int64[P, R, W] after) {
    row = Gather<axis = 1>(before, source)
    after = TensorScatter<axis = 1>(before, row, targets)
}"""


class Cache(ABC):
    processor: Processor
    _address: int

    def __init__(self, decoder: DecoderShape, rows: int, capacity: int, dtype: DTypeLike) -> None:
        self.rows, self.capacity = rows, capacity
        self._dtype = np.dtype(dtype)
        self._names = [f"{part}.{layer}" for layer in range(decoder.layers) for part in ("key", "value")]
        self._row_shape = (decoder.key_value_heads, capacity, decoder.head_size)
        self._row_bytes = math.prod(self._row_shape) * self._dtype.itemsize

    def bind(self, binding: IOBinding, first_row: int, rows: int) -> None:
        """Make some adjacent rows both the past and the present of a decoder call."""
        for part, name in enumerate(self._names):
            memory = (self.processor, 0, self._dtype, (rows, *self._row_shape), self._locate(part, first_row))
            binding.bind_input(f"past.{name}", *memory)
            binding.bind_output(f"present.{name}", *memory)

    @abstractmethod
    def copy(self, source: int, target: int, tokens: int) -> None:
        """Copy at least the first `tokens` of one row to another."""

    def _locate(self, part: int, row: int) -> int:
        return self._address + (part * self.rows + row) * self._row_bytes


class HostCache(Cache):
    processor = "cpu"

    def __init__(self, decoder: DecoderShape, rows: int, capacity: int, dtype: DTypeLike) -> None:
        super().__init__(decoder, rows, capacity, dtype)
        # A bare mapping costs only the pages that get written. numpy would ask for huge pages, and so for all of it.
        memory = mmap.mmap(-1, len(self._names) * rows * self._row_bytes)
        self._array = np.frombuffer(memory, self._dtype).reshape(-1, rows, *self._row_shape)
        self._address = self._array.ctypes.data

    def copy(self, source: int, target: int, tokens: int) -> None:
        for part in self._array:
            part[target, :, :tokens] = part[source, :, :tokens]

    def read(self, row: int, tokens: int) -> Prefix:
        return self._array[:, row, :, :tokens].copy()

    def write(self, row: int, prefix: Prefix) -> None:
        self._array[:, row, :, : prefix.shape[2]] = prefix


class DeviceCache(Cache):
    """Stays on the GPU. Python cannot address that memory, so a graph copies rows there: whole, and in place."""

    def __init__(self, decoder: DecoderShape, rows: int, capacity: int, dtype: DTypeLike, processor: Processor) -> None:
        super().__init__(decoder, rows, capacity, dtype)
        self.processor = processor
        self._copier = open_session(small_graph(_COPY_A_ROW), processor, threads=1)
        self.resize(rows, fewest=rows)

    def resize(self, rows: int, fewest: int) -> None:
        """Empty it, and take that many rows, or half as many until they fit."""
        self._memory, self._address = None, 0
        while self._memory is None:
            self.rows = max(rows, fewest)
            try:
                # Zeros, since attention may multiply what it masks out, and stale memory could hold a NaN.
                zeros = np.zeros((len(self._names), self.rows, self._row_bytes), np.uint8)
                self._memory = OrtValue.ortvalue_from_numpy(zeros, self.processor)
            except RuntimeError as error:
                if rows <= fewest:
                    raise ModelError('The GPU has too little free memory. Set model.name = "small".') from error
                rows //= 2
        self._address = self._memory.data_ptr()

    def copy(self, source: int, target: int, tokens: int) -> None:
        binding, parts = self._copier.io_binding(), len(self._names)
        memory = (self.processor, 0, np.int64, (parts, self.rows, self._row_bytes // 8), self._address)
        binding.bind_input("before", *memory)
        binding.bind_output("after", *memory)
        binding.bind_cpu_input("source", np.array([source], np.int64))
        binding.bind_cpu_input("targets", np.full(parts, target, np.int64))
        self._copier.run_with_iobinding(binding)
