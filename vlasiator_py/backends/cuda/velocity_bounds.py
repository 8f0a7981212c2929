"""The part of the mesh that each cell uses."""

import numpy as np

from vlasiator_py.backends.cuda.pool import CudaPool
from vlasiator_py.backends.cuda.structs import BOX_WIDTH, blocks_of, mesh_of
from vlasiator_py.core.arrays import Array
from vlasiator_py.mesh.distribution import Distribution
from vlasiator_py.mesh.velocity_mesh import BLOCK_WIDTH


def bounding_boxes(backend: CudaPool, f: Distribution) -> Array:
    """The box around each cell's blocks. It must not be changed."""
    if f not in backend.known_boxes:
        boxes = backend.empty((len(f.count), BOX_WIDTH), np.int32)
        backend.launch("bounding_boxes", len(boxes), blocks_of(f).lists, mesh_of(f.species.mesh), boxes)
        backend.known_boxes[f] = backend.fetch(boxes)
    return backend.known_boxes[f]


def velocity_bounds(backend: CudaPool, f: Distribution, fraction: float | None) -> Array:
    """See `Backend.velocity_bounds`."""
    if fraction is None:
        boxes = BLOCK_WIDTH * bounding_boxes(backend, f)
    else:
        found = backend.empty((len(f.count), BOX_WIDTH), np.int32)
        backend.launch("velocity_bounds", len(found), blocks_of(f), mesh_of(f.species.mesh), fraction, found)
        boxes = backend.fetch(found)
    bounds = np.empty((len(boxes), 3, 2), np.int32)
    for axis in range(3):
        bounds[:, axis, 0] = boxes[:, axis]
        bounds[:, axis, 1] = boxes[:, axis] + boxes[:, 3 + axis] - 1
    return bounds
