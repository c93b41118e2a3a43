"""The decoder's key-value cache, which onnxruntime writes in place, and the prefixes that are kept between turns."""

import math
import mmap
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any

import numpy as np
from cachetools import LRUCache
from numpy.typing import DTypeLike, NDArray

from emotone.engine._errors import ModelError
from emotone.engine._model.bundle import DecoderShape
from emotone.engine._model.cuda import TOO_LITTLE_MEMORY, is_out_of_memory
from emotone.engine._model.runtime import IOBinding, Processor, open_session, small_graph

Prefix = NDArray[Any]
"""The start of a row: (keys and values of each layer, heads, tokens, head size)."""

_COPY_A_ROW = """copy (int64[P, R, W] before, int64[1] source, int64[P] targets) => (int64[P, R, W] after) {
    row = Gather<axis = 1>(before, source)
    after = TensorScatter<axis = 1>(before, row, targets)
}"""
_ZEROS = """zeros (int64[1] words) => (int64[W] block) { block = ConstantOfShape<value = int64[1] {0}>(words) }"""
_MOST_DEVICE_BYTES = 8 * (2**31 - 1)  # CUDA's kernels count a tensor's elements in 32 bits.
_SPARE_BYTES = 256 * 2**20
Entry = tuple[Sequence[int], Prefix]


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
        self._memory: IOBinding | None = None
        self.resize(rows, fewest=rows)

    def resize(self, rows: int, fewest: int, rehearse: Callable[[], None] | None = None) -> None:
        """Empty it, and take that many rows, or half as many until they fit and leave room for `rehearse` to run."""
        bytes_a_row = len(self._names) * self._row_bytes
        rows = min(rows, _MOST_DEVICE_BYTES // bytes_a_row)
        while True:
            self._memory, self.rows = None, max(rows, fewest)
            try:
                self._memory = self._zeros(self.rows * bytes_a_row)
                self._address = self._memory.get_outputs()[0].data_ptr()
                if rehearse:
                    self._with_memory_to_spare(rehearse)
                return
            except Exception as error:
                if not is_out_of_memory(error):
                    raise
                if rows <= fewest:
                    raise ModelError(TOO_LITTLE_MEMORY) from error
            rows //= 2

    def bind(self, binding: IOBinding, first_row: int, rows: int) -> None:
        if self._memory is None:  # Another program took what a resize had freed.
            self.resize(self.rows, fewest=self.rows)
        super().bind(binding, first_row, rows)

    def copy(self, source: int, target: int, tokens: int) -> None:
        binding, parts = self._copier.io_binding(), len(self._names)
        memory = (self.processor, 0, np.int64, (parts, self.rows, self._row_bytes // 8), self._address)
        binding.bind_input("before", *memory)
        binding.bind_output("after", *memory)
        binding.bind_cpu_input("source", np.array([source], np.int64))
        binding.bind_cpu_input("targets", np.full(parts, target, np.int64))
        self._copier.run_with_iobinding(binding)

    def _with_memory_to_spare(self, work: Callable[[], None]) -> None:
        """Inputs of many sizes fragment the memory, so serving needs a little more than its largest input does."""
        spare = self._zeros(_SPARE_BYTES)
        try:
            work()
        finally:
            del spare

    def _zeros(self, size: int) -> IOBinding:
        """A block that is freed with the binding, as it has its own session: an arena never gives memory back.

        It is zeroed since attention may multiply what it masks out, and stale memory could hold a NaN.
        """
        session = open_session(small_graph(_ZEROS), self.processor, threads=1)
        binding = session.io_binding()
        binding.bind_cpu_input("words", np.array([size // 8], np.int64))
        binding.bind_output("block", self.processor)
        session.run_with_iobinding(binding)
        return binding


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False)))


class PrefixCache:
    def __init__(self, cache: HostCache, megabytes: int, system: Sequence[int]) -> None:
        """`system` is the usual system prompt. All conversations share it, since it holds nothing of theirs."""
        self._cache, self._system_ids = cache, system
        self._system: Entry | None = None
        self._entries: LRUCache[str, Entry] = LRUCache(megabytes * 2**20, getsizeof=lambda entry: entry[1].nbytes)

    def restore(self, key: str | None, ids: Sequence[int], row: int) -> int:
        """Fill a row with as much of `ids` as is kept, and say how many tokens that is."""
        entries = filter(None, (self._system, self._entries.get(key) if key else None))
        matches = [(shared_length(ids, kept_ids), prefix) for kept_ids, prefix in entries]
        if not matches:
            return 0
        shared, prefix = max(matches, key=lambda match: match[0])
        self._cache.write(row, prefix[:, :, :shared])
        return shared

    def keep(self, key: str | None, ids: Sequence[int], row: int) -> None:
        # Under another persona, only the part before it is everyone's.
        if (common := shared_length(ids, self._system_ids)) > (len(self._system[0]) if self._system else 0):
            self._system = ids[:common], self._cache.read(row, common)
        if key and (prefix := self._cache.read(row, len(ids))).nbytes <= self._entries.maxsize:
            self._entries[key] = (ids, prefix)

    def forget(self, key: str) -> None:
        self._entries.pop(key, None)
