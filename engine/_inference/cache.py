"""The decoder's key-value cache: one row for each sequence in the batch, which onnxruntime writes in place."""

import math
import mmap
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from emotone.engine._errors import ModelError
from emotone.engine._inference.bundle import DecoderShape
from emotone.engine._inference.runtime import IOBinding, OrtValue, Processor, copy_graph, open_session

Prefix = NDArray[Any]
"""The start of a row: (keys and values of each layer, heads, tokens, head size)."""


class Cache(ABC):
    processor: Processor
    _address: int

    def __init__(self, decoder: DecoderShape, rows: int, capacity: int, dtype: DTypeLike) -> None:
        self.rows, self.capacity = rows, capacity
        self._dtype = np.dtype(dtype)
        self._names = [f"{part}.{layer}" for layer in range(decoder.layers) for part in ("key", "value")]
        self._shape = (len(self._names), rows, decoder.key_value_heads, capacity, decoder.head_size)
        self._row_bytes = math.prod(self._shape[2:]) * self._dtype.itemsize

    def bind(self, binding: IOBinding, first_row: int, rows: int) -> None:
        """Make some adjacent rows both the past and the present of a decoder call."""
        for part, name in enumerate(self._names):
            memory = (self.processor, 0, self._dtype, (rows, *self._shape[2:]), self._locate(part, first_row))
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
        memory = mmap.mmap(-1, math.prod(self._shape) * self._dtype.itemsize)
        self._array = np.frombuffer(memory, self._dtype).reshape(self._shape)
        self._address = self._array.ctypes.data

    def copy(self, source: int, target: int, tokens: int) -> None:
        for part in self._array:
            part[target, :, :tokens] = part[source, :, :tokens]

    def read(self, row: int, tokens: int) -> Prefix:
        return self._array[:, row, :, :tokens].copy()

    def write(self, row: int, prefix: Prefix) -> None:
        self._array[:, row, :, : prefix.shape[2]] = prefix


class DeviceCache(Cache):
    """Stays on the GPU. Python cannot address that memory, so a one-node graph copies rows, whole."""

    def __init__(self, decoder: DecoderShape, rows: int, capacity: int, dtype: DTypeLike, processor: Processor) -> None:
        super().__init__(decoder, rows, capacity, dtype)
        self.processor = processor
        try:
            self._memory = OrtValue.ortvalue_from_numpy(np.zeros(self._shape, self._dtype), processor)
        except RuntimeError as error:
            raise ModelError('The GPU has too little free memory. Set model.name = "small".') from error
        self._address = self._memory.data_ptr()
        self._copier = open_session(copy_graph(), processor, threads=1)

    def copy(self, source: int, target: int, tokens: int) -> None:
        binding = self._copier.io_binding()
        layout = (self.processor, 0, np.uint8, (self._row_bytes,))
        for part in range(len(self._names)):
            binding.bind_input("source", *layout, self._locate(part, source))
            binding.bind_output("target", *layout, self._locate(part, target))
            self._copier.run_with_iobinding(binding)
