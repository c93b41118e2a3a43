"""Runs the fused decoder over rows of its cache."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emotone.engine._model.bundle import Bundle, Precision, decoder_files
from emotone.engine._model.decoding.cache import Cache
from emotone.engine._model.runtime import OrtValue, open_session

Floats = NDArray[np.float32]


class States(NamedTuple):
    """The hidden states of some tokens, in two of the layers."""

    last: Floats
    middle: Floats


class Decoder:
    def __init__(self, bundle: Bundle, precision: Precision, cache: Cache, threads: int | None) -> None:
        graph, _weights = (bundle.file(name) for name in decoder_files(precision))
        self._session = open_session(graph, cache.processor, threads)
        self._cache = cache
        self.hidden_size = bundle.manifest.decoder.hidden
        self.vocabulary: int = next(out.shape[1] for out in self._session.get_outputs() if out.name == "logits")
        self._has_dial = any(given.name == "strength" for given in self._session.get_inputs())

    def prefill(
        self, row: int, ids: Sequence[int], past: int, added: Floats | None = None, strength: float = 0
    ) -> States:
        """Append tokens to a row that holds `past` of them, with a vector added to the last. Return their states."""
        vectors = np.zeros((1, len(ids), self.hidden_size), np.float32)
        if added is not None:
            vectors[0, -1] = added
        layers = self._run(["hidden", "middle"], row, np.array([ids], np.int64), vectors, [strength], [past])
        return States(*(np.array(layer.numpy()[0]) for layer in layers))

    def step(
        self, ids: Sequence[int], added: Floats, strengths: Sequence[float], pasts: Sequence[int], *, middle: bool
    ) -> tuple[OrtValue, Floats | None]:
        """Append one token, and a vector, to each of the first rows. Return their logits, and their middle states."""
        outputs = ["logits", "middle"] if middle else ["logits"]
        logits, *states = self._run(outputs, 0, np.array(ids, np.int64)[:, None], added[:, None], strengths, pasts)
        return logits, np.array(states[0].numpy()[:, 0]) if middle else None

    def _run(
        self,
        outputs: Sequence[str],
        first_row: int,
        ids: NDArray[np.int64],
        added: Floats,
        strengths: Sequence[float],
        pasts: Sequence[int],
    ) -> list[OrtValue]:
        lengths = np.array(pasts, np.int32) + ids.shape[1]
        inputs = {"ids": ids, "added": added, "last_positions": lengths - 1, "longest": np.array(lengths.max())}
        if self._has_dial:
            inputs["strength"] = np.array(strengths, np.float32)[:, None, None]
        binding = self._session.io_binding()
        for name, value in inputs.items():
            binding.bind_cpu_input(name, value)
        for output in outputs:
            binding.bind_output(output, self._cache.processor if output == "logits" else "cpu")
        self._cache.bind(binding, first_row, len(ids))
        self._session.run_with_iobinding(binding)
        return list(binding.get_outputs()[: len(outputs)])
