"""Array types, and index arithmetic on ragged arrays."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""A NumPy array on the host."""

DeviceArray: TypeAlias = Any
"""An array on the back end's device: NumPy's on the CPU, CuPy's on CUDA."""


def offsets_of(counts: Array) -> Array:
    """The int64 exclusive prefix sum of `counts`, with the total at the end."""
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def concatenated_ranges(starts: Array, counts: Array) -> Array:
    """range(start, start + count) for every pair, end to end."""
    offsets = offsets_of(counts)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], counts)


def bounded_pieces(sizes: Array, limit: float) -> list[slice]:
    """Consecutive runs of items whose sizes add up to at most `limit`; a larger item is a run of its own."""
    offsets, pieces, first = offsets_of(sizes), [], 0
    while first < len(sizes):
        end = max(first + 1, int(np.searchsorted(offsets, offsets[first] + limit, side="right")) - 1)
        pieces.append(slice(first, end))
        first = end
    return pieces
