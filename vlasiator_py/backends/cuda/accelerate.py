"""The acceleration: subcycle by subcycle, chunks of cells go through three sweeps in scratch and back into the pool."""

from dataclasses import dataclass

import numpy as np

from vlasiator_py.backends.cuda.ledger import close_accounts, open_accounts
from vlasiator_py.backends.cuda.pool import CudaPool
from vlasiator_py.backends.cuda.structs import Blocks, Lists, blocks_of, comparable, volumes_of
from vlasiator_py.backends.cuda.sweep import Chunk, Sweep, column_extents, find_columns, remap_columns
from vlasiator_py.backends.cuda.velocity_bounds import bounding_boxes
from vlasiator_py.backends.interface import NEGLIGIBLE, AccelerationLosses, Sweeps
from vlasiator_py.backends.stages import Reconstruction
from vlasiator_py.core.arrays import Array, DeviceArray, bounded_pieces
from vlasiator_py.mesh.distribution import Distribution

# Scratch for each block, which swells in two buffers, and for each place in the probe, which grows too.
_BYTES_PER_BLOCK = 800
_BYTES_PER_PLACE = 12
_NO_AXIS = 3


@dataclass
class Acceleration:
    """One call of `Backend.accelerate`."""

    backend: CudaPool
    f: Distribution
    sweeps: Sweeps
    reconstruction: Reconstruction
    wall_margin: int

    def run(self) -> AccelerationLosses:
        """Take every cell through its subcycles."""
        f = self.f
        self._dropped, self._wall = np.zeros((2, len(f.count)))
        self._wall_axis = np.full(len(f.count), _NO_AXIS, np.int32)
        subcycles = np.diff(self.sweeps.offsets)
        for subcycle in range(subcycles.max(initial=0)):
            cells = np.flatnonzero((subcycles > subcycle) & (f.count > 0))
            boxes = bounding_boxes(self.backend, blocks_of(f, cells).lists, f.species.mesh)
            sizes = _BYTES_PER_BLOCK * f.count[cells].astype(np.int64) + _BYTES_PER_PLACE * volumes_of(boxes)
            for piece in bounded_pieces(sizes, self.backend.scratch_budget):
                self._subcycle(cells[piece], boxes[piece], subcycle)
        self._wall_axis[self._wall_axis == _NO_AXIS] = -1
        return AccelerationLosses(self._dropped, self._wall, self._wall_axis)

    def _subcycle(self, cells: Array, boxes: Array, subcycle: int) -> None:
        backend, f, mesh = self.backend, self.f, self.f.species.mesh
        values, (ids, start, counts) = blocks_of(f, cells)
        chunk = Chunk(Blocks(values, Lists(ids, *backend.device.upload_tables(start, counts))), counts, boxes)
        del values, ids  # if the pool has to grow, the old one must be free to go
        accounts = open_accounts(backend, len(cells))
        for turn, axis in enumerate(self.sweeps.order):
            columns = find_columns(backend, chunk, mesh, axis)
            rows = np.asarray(self.sweeps.rows[self.sweeps.offsets[cells] + subcycle, turn], np.float64)
            sweep = Sweep(mesh, axis, *backend.device.upload_tables(rows))
            reach = column_extents(backend, columns, sweep, self.wall_margin)
            least = comparable(NEGLIGIBLE * f.species.threshold if turn == 2 else 0.0)
            scratch = f"sweep {turn % 2}"
            chunk = remap_columns(
                backend, chunk.blocks, columns, reach, sweep, self.reconstruction, least, accounts, scratch
            )
            touching = cells[reach.at_wall]
            self._wall_axis[touching] = np.minimum(self._wall_axis[touching], axis)
        self._return_to_pool(cells, chunk, accounts)

    def _return_to_pool(self, cells: Array, chunk: Chunk, accounts: DeviceArray) -> None:
        backend = self.backend
        dropped = backend.empty(len(cells), np.float64)
        backend.launch("sum_dropped", len(cells), chunk.blocks, dropped)
        wall = close_accounts(backend, accounts)
        # Along x, column order is id order.
        columns = find_columns(backend, chunk, self.f.species.mesh, axis=0)
        totals, dropped, wall = backend.device.download(columns.totals, dropped, wall)
        backend.replace_cells(self.f, cells, chunk.blocks, totals[:, 2], columns.slots)
        self._dropped[cells] += dropped
        self._wall[cells] += wall
