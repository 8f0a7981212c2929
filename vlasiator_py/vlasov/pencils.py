"""The rows of cells along which a rank translates."""

from typing import NamedTuple

import numpy as np

from vlasiator_py.backends.interface import BOUNDARY, SOURCE, STENCIL, TARGET, Pencils
from vlasiator_py.core.arrays import Array, concatenated_ranges
from vlasiator_py.mesh.boundaries import DEPTH
from vlasiator_py.mesh.grid import SpatialGrid


class Entries(NamedTuple):
    """The entries of pencils by global cell, in order of their grid line."""

    lines: Array
    cell_ids: Array
    roles: Array

    def select(self, chosen: Array) -> "Entries":
        """The entries under a mask, which must take or leave whole lines."""
        return Entries(*(column[chosen] for column in self))

    def pencils(self, places: Array) -> Pencils:
        """One pencil a line, given where each entry's cell is to be found."""
        offsets = np.append(np.flatnonzero(np.diff(self.lines, prepend=-1)), len(self.lines))
        return Pencils(offsets.astype(np.int64), places.astype(np.int32), self.roles)


def pencil_entries(grid: SpatialGrid, targets: Array, axis: int) -> Entries:
    """Every run of consecutive cells among `targets` [cell, 3], with the stencil's cells on both sides.

    Past an open face, the stencil repeats the boundary cell that touches the interior.
    """
    length, across = grid.shape[axis], [other for other in range(3) if other != axis]
    lines = targets[:, across[0]] + grid.shape[across[0]] * targets[:, across[1]]
    keys = lines * (length + 1) + targets[:, axis]
    order = np.argsort(keys)
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-2) != 1)
    heads, sizes = order[firsts], np.diff(firsts, append=len(keys))

    padded = sizes + 2 * STENCIL
    steps = concatenated_ranges(np.full(len(heads), -STENCIL), padded)
    roles = np.where((steps >= 0) & (steps < np.repeat(sizes, padded)), TARGET, SOURCE).astype(np.int8)
    indices = np.repeat(targets[heads], padded, axis=0)
    along = indices[:, axis]
    along += steps
    if not grid.periodic[axis]:
        roles[(along < DEPTH) | (along >= length - DEPTH)] = BOUNDARY
        np.clip(along, DEPTH - 1, length - DEPTH, out=along)
    return Entries(np.repeat(lines[heads], padded), grid.cell_ids(indices), roles)
