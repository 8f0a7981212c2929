"""A vector profile on the staggered grid."""

import numpy as np

from vlasiator_py.core.arrays import Array
from vlasiator_py.mesh.grid import SpatialGrid
from vlasiator_py.mesh.profiles import Profile, sample_vector

_EDGE_MIDDLES = 0.5 * np.eye(3)
_FACE_CENTRES = 0.5 - _EDGE_MIDDLES


def on_faces(profile: Profile, grid: SpatialGrid, indices: Array, name: str, time: float | None = None) -> Array:
    """[cell, 3]: each component at the centre of the lower face that it crosses."""
    return _staggered(profile, grid, indices, name, time, _FACE_CENTRES)


def on_edges(profile: Profile, grid: SpatialGrid, indices: Array, name: str, time: float | None = None) -> Array:
    """[cell, 3]: each component at the middle of the lower edge that it follows."""
    return _staggered(profile, grid, indices, name, time, _EDGE_MIDDLES)


def _staggered(
    profile: Profile, grid: SpatialGrid, indices: Array, name: str, time: float | None, points: Array
) -> Array:
    if not len(indices):
        return np.empty((0, 3))
    samples = [sample_vector(profile, grid, indices, name, within=point, time=time) for point in points]
    return np.stack([sample[:, axis] for axis, sample in enumerate(samples)], axis=1)
