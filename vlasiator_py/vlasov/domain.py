"""The cells on which one rank's operators work."""

import numpy as np

from vlasiator_py.backends.interface import Backend
from vlasiator_py.core.arrays import Array
from vlasiator_py.mesh.boundaries import INFLOW, INTERIOR, Boundaries, classify
from vlasiator_py.parallel.communicator import Communicator
from vlasiator_py.parallel.halo import Halo, locate
from vlasiator_py.parallel.partition import Share


class Domain:
    """A share of the grid with the types of its cells, its back end and the way to the other ranks."""

    def __init__(self, comm: Communicator, backend: Backend, share: Share, boundaries: Boundaries) -> None:
        self.comm, self.backend, self.share, self.boundaries = comm, backend, share, boundaries
        self.grid = share.grid
        self.types = classify(self.grid, boundaries, share.indices)
        self.interior, self.inflow = self.types.kind == INTERIOR, self.types.kind == INFLOW
        self.open_axes = [axis for axis in range(3) if self.grid.shape[axis] > 1]
        """The axes along which anything can move."""

    def locate(self, cell_ids: Array) -> tuple[Array, Halo]:
        """Collective: `parallel.halo.locate`."""
        return locate(self.comm, self.backend, self.share, cell_ids)

    def describe(self, cell: int) -> str:
        """One of this rank's cells, for a message."""
        indices = self.share.indices[cell]
        x, y, z = self.grid.lower + (indices + 0.5) * self.grid.spacing
        return f"cell {tuple(indices.tolist())} at ({x:.4g}, {y:.4g}, {z:.4g}) m"

    def first(self, flagged: Array) -> tuple[int, str]:
        """Collective: the id and the description of the first flagged cell on any rank. There must be one."""
        own = [(int(self.share.ids[cell]), self.describe(cell)) for cell in np.flatnonzero(flagged)[:1]]
        return min(found for part in self.comm.gather(own) for found in part)
