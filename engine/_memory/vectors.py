"""A vector as it is stored: the version of the finder that made it, and then a byte for each of its numbers."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

WIDTH = 384
_SCALE = 400
"""No number of a unit vector this wide comes near 127 / 400."""


def packed(version: bytes, vector: NDArray[np.float32]) -> bytes:
    return version + np.clip(np.round(_SCALE * vector), -127, 127).astype(np.int8).tobytes()


def is_of(version: bytes, vector: bytes) -> bool:
    return bool(vector) and vector[:-WIDTH] == version


def stacked(version: bytes, vectors: Sequence[bytes]) -> NDArray[np.int8]:
    """A row for each. It is zero for an empty vector, and for another finder's, which cannot be compared."""
    rows = (vector[-WIDTH:] if is_of(version, vector) else bytes(WIDTH) for vector in vectors)
    return np.frombuffer(b"".join(rows), np.int8).reshape(-1, WIDTH)


def cosines(rows: NDArray[np.int8], vector: bytes) -> NDArray[np.float32]:
    (numbers,) = stacked(vector[:-WIDTH], [vector])
    products: NDArray[np.float32] = np.einsum("rd,d->r", rows, numbers, dtype=np.float32)  # BLAS would start threads.
    return products / np.float32(_SCALE**2)
