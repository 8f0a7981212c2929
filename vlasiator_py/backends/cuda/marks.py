"""A set of blocks for each cell, as one byte for every block of a box."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vlasiator_py.backends.cuda.pool import CudaPool
from vlasiator_py.backends.cuda.structs import volumes_of
from vlasiator_py.core.arrays import Array, DeviceArray, bounded_pieces, offsets_of

_BYTES_PER_PLACE = 9
"""The mark, and at most an id and a slot."""


class Marks(NamedTuple):
    """The marks of a chunk of cells."""

    boxes: DeviceArray
    start: DeviceArray
    bytes: DeviceArray


def chunks_of_marks(backend: CudaPool, boxes: Array) -> Iterator[tuple[slice, Marks]]:
    """Runs of cells that fit the scratch, each with uninitialised marks."""
    volumes = volumes_of(boxes)
    for piece in bounded_pieces(volumes, backend.scratch_budget / _BYTES_PER_PLACE):
        start = offsets_of(volumes[piece])
        on_device, start_on_device = backend.device.upload_tables(boxes[piece], start)
        yield piece, Marks(on_device, start_on_device, backend.scratch("marks", (int(start[-1]),), np.int8))


def mark_all(backend: CudaPool, marks: Marks, boxes: Array) -> Array:
    """Mark every block, and return the counts."""
    backend.device.fill_bytes(marks.bytes, 1)
    return volumes_of(boxes).astype(np.int32)
