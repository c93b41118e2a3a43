"""A linear layer in 8 bits, as one integer matrix product.

That product is fast because a whole row shares one scale, which a transformer's few huge channels would ruin. So both
factors are first turned by the same Hadamard matrix: it spreads those channels out, and leaves the product as it was.

onnxruntime's MatMulNBits needs no such turn, but is 1.2 to 1.7 times slower at four or more sequences.
"""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from emotone.export._graph import FUSED, GraphWriter
from emotone.export._weights import Floats

_WIDEST_BLOCK = 128
_LEVELS = 90
"""The levels on each side of zero. Without VNNI, x86 sums two products in 16 bits, which 2 * 180 * 90 just fits."""
_ZERO_POINT = np.array(_LEVELS, np.uint8)


class Int8Input:
    """States of shape (rows, tokens, width), quantised once for every layer that reads them."""

    def __init__(self, graph: GraphWriter, states: str, width: int) -> None:
        self._graph, self._rotation = graph, _hadamard(math.gcd(width, _WIDEST_BLOCK))
        blocks = graph.node("Reshape", [states, graph.constant(np.array([0, 0, -1, len(self._rotation)]))])
        turned = graph.node("MatMul", [blocks, graph.constant(self._rotation)])
        turned = graph.node("Reshape", [turned, graph.constant(np.array([0, 0, width]))])
        # Each token has its own scale. With one for the batch, one user's text would change another's reply.
        self._scale = graph.node("ReduceMax", [graph.node("Abs", [turned]), graph.constant(np.array([-1]))])
        self._step, self._zero = graph.constant(np.array(1 / _LEVELS, np.float32)), graph.constant(_ZERO_POINT)
        self._codes = graph.node("QuantizeLinear", [graph.node("Div", [turned, self._scale]), self._step, self._zero])

    def times(self, matrix: Floats) -> str:
        """The states times a transposed matrix."""
        graph = self._graph
        codes, scales = _quantise((matrix.reshape(-1, len(self._rotation)) @ self._rotation).reshape(matrix.shape))
        inputs = [self._codes, graph.constant(codes.T), self._step, graph.constant(scales), self._zero]
        return graph.node("Mul", [graph.node("MatMulIntegerToFloat", inputs, domain=FUSED), self._scale])


def _quantise(matrix: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Overwrites the matrix, which may be a large part of the memory."""
    scales = np.maximum(matrix.max(-1), -matrix.min(-1)) / _LEVELS + np.finfo(np.float32).tiny
    matrix /= scales[:, None]
    return np.rint(matrix, out=matrix).astype(np.int8), scales


@functools.cache
def _hadamard(size: int) -> Floats:
    """Orthogonal. The signs are shuffled, or a block of like values would all land in one channel."""
    matrix = (-1.0) ** np.bitwise_count(np.arange(size)[:, None] & np.arange(size))
    signs = np.random.default_rng(0).choice([-1, 1], (size, 1))
    rotation: Floats = (signs * matrix / math.sqrt(size)).astype(np.float32)
    return rotation
