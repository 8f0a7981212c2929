"""The part of the mesh that each cell uses."""

import numpy as np

from vlasiator_py.backends.cuda.pool import CudaPool
from vlasiator_py.backends.cuda.structs import BOX_WIDTH, Lists, blocks_of, mesh_of
from vlasiator_py.core.arrays import Array
from vlasiator_py.mesh.distribution import Distribution
from vlasiator_py.mesh.velocity_mesh import BLOCK_WIDTH, VelocityMesh


def bounding_boxes(backend: CudaPool, lists: Lists, mesh: VelocityMesh) -> Array:
    """The box around each cell's blocks."""
    boxes = backend.empty((len(lists.counts), BOX_WIDTH), np.int32)
    backend.launch("bounding_boxes", len(boxes), lists, mesh_of(mesh), boxes)
    return backend.to_host(boxes)


def velocity_bounds(backend: CudaPool, f: Distribution, fraction: float | None) -> Array:
    """See `Backend.velocity_bounds`."""
    if fraction is None:
        boxes = BLOCK_WIDTH * bounding_boxes(backend, blocks_of(f).lists, f.species.mesh)
    else:
        found = backend.empty((len(f.count), BOX_WIDTH), np.int32)
        backend.launch("velocity_bounds", len(found), blocks_of(f), mesh_of(f.species.mesh), fraction, found)
        boxes = backend.to_host(found)
    bounds = np.empty((len(boxes), 3, 2), np.int32)
    for axis in range(3):
        bounds[:, axis, 0] = boxes[:, axis]
        bounds[:, axis, 1] = boxes[:, axis] + boxes[:, 3 + axis] - 1
    return bounds
