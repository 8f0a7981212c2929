"""Sums of Maxwellians."""

import numpy as np

from vlasiator_py.backends.cuda.marks import chunks_of_marks, mark_all
from vlasiator_py.backends.cuda.pool import CudaPool
from vlasiator_py.backends.cuda.structs import as_int32, blocks_of, mesh_of, velocities_of, whole_boxes
from vlasiator_py.backends.interface import NEGLIGIBLE
from vlasiator_py.core.arrays import Array
from vlasiator_py.mesh.distribution import Distribution
from vlasiator_py.mesh.velocity_mesh import BLOCK_WIDTH, VelocityMesh


def _boxes(mesh: VelocityMesh, heights: Array, drifts: Array, speeds: Array, least: float) -> Array:
    """Outside each cell's box, no peak reaches its even share of `least`, so their sum stays below it."""
    ratios = (heights * heights.shape[1] / least)[..., None]
    reaches = ratios >= 1
    radii = speeds * np.sqrt(2 * np.log(np.where(reaches, ratios, 1.0)))
    first, last = (np.floor((drifts + side * radii - mesh.lower) / (BLOCK_WIDTH * mesh.spacing)) for side in (-1, 1))
    lower = np.clip(first.min(axis=1, initial=np.inf, where=reaches), 0, mesh.blocks)
    shape = np.clip(last.max(axis=1, initial=-np.inf, where=reaches) + 1, 0, mesh.blocks) - lower
    return as_int32(np.where((shape > 0).all(axis=1, keepdims=True), np.hstack([lower, shape]), 0))


def fill_maxwellians(backend: CudaPool, f: Distribution, cells: Array, peaks: Array) -> None:
    """See `Backend.fill_maxwellians`."""
    mesh, least, cells = f.species.mesh, NEGLIGIBLE * f.species.threshold, np.asarray(cells)
    peaks = np.asarray(peaks, np.float64)
    densities, drifts = peaks[..., 0], peaks[..., 1:4]
    speeds = np.where(densities[..., None] == 0, 1.0, peaks[..., 4:7])
    heights = densities / ((2 * np.pi) ** 1.5 * speeds.prod(axis=-1))
    table = np.ascontiguousarray(np.concatenate([heights[..., None], drifts, 1 / speeds], axis=-1))
    boxes = _boxes(mesh, heights, drifts, speeds, least) if least > 0 else whole_boxes(mesh, len(cells))
    for piece, marks in chunks_of_marks(backend, boxes):
        maxwellians = table[piece], peaks.shape[1], velocities_of(mesh)
        if least > 0:
            found = backend.empty(len(marks.boxes), np.int32)
            backend.launch("mark_maxwellians", len(found), maxwellians, least, marks, found)
            counts = backend.fetch(found)
        else:
            counts = mark_all(backend, marks, boxes[piece])
        backend.set_counts(f, cells[piece], counts)
        backend.launch("fill_maxwellians", len(counts), maxwellians, marks, mesh_of(mesh), blocks_of(f, cells[piece]))
        backend.rebuild_hash(f, cells[piece])
