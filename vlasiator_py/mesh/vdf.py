"""The velocity distribution of one species in one cell, on the host."""

import itertools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from vlasiator_py.core.arrays import Array
from vlasiator_py.core.errors import require
from vlasiator_py.mesh.velocity_mesh import BLOCK_SHAPE, BLOCK_WIDTH, VelocityMesh

if TYPE_CHECKING:
    import xarray

MESH_AXES = ("vx", "vy", "vz")
ALIGNED_AXES = ("v_par", "v_perp1", "v_perp2")
MAX_DENSE_CELLS = 2**28
_UNITS = {3: "s^3/m^6", 2: "s^2/m^5", 1: "s/m^4"}


class _Frame(NamedTuple):
    """Three axes, and points along each that cover the stored blocks."""

    names: tuple[str, str, str]
    directions: Array  # [axis, 3], orthonormal
    points: list[Array]
    spacing: Array


@dataclass(frozen=True, init=False, eq=False, repr=False)
class VDF:
    """f(v) in s³/m⁶ on some blocks of a mesh, and zero elsewhere.

    `block_ids` are uint32 and ascend (they are sorted if need be); `values` are float32 [block, kz, ky, kx].

    The axes of a view are "vx", "vy" and "vz". Given a magnetic field `b` they are "v_par" along b, "v_perp1" along
    the bulk velocity's part across b, and "v_perp2" = v_par × v_perp1; f is then interpolated linearly.
    """

    mesh: VelocityMesh
    block_ids: Array
    values: Array

    def __init__(self, mesh: VelocityMesh, block_ids: ArrayLike, values: ArrayLike) -> None:
        ids, data = np.asarray(block_ids), np.asarray(values, np.float32)
        require(ids.ndim == 1 and (ids.dtype.kind in "iu" or not ids.size), "VDF: block_ids must be a list of integers")
        shape = (len(ids), *BLOCK_SHAPE)
        require(data.shape == shape, f"VDF: {len(ids)} blocks need values of shape {shape}, not {data.shape}")
        blocks = math.prod(mesh.blocks)
        require(((ids >= 0) & (ids < blocks)).all(), f"VDF: the block ids of this mesh run from 0 to {blocks - 1}")
        if (ids[1:] <= ids[:-1]).any():
            ids, first = np.unique(ids, return_index=True)
            require(len(ids) == len(data), "VDF: a block id appears twice")
            data = data[first]
        self.__dict__.update(mesh=mesh, block_ids=ids.astype(np.uint32, copy=False), values=data)

    def __repr__(self) -> str:
        return f"<VDF: {len(self.block_ids)} blocks, density {self.density:.6g} 1/m^3>"

    @property
    def density(self) -> float:
        """The number density, in 1/m³."""
        return float(self.values.sum(dtype=float)) * self.mesh.cell_volume

    @property
    def bulk_velocity(self) -> Array:
        """The mean velocity in m/s; zero if there is no mass."""
        total = self.values.sum(dtype=float)
        flux = np.array([(self.values * v).sum() for v in self.mesh.velocities(self.block_ids)])
        return flux / total if total else np.zeros(3)

    def dense(self, *, b: ArrayLike | None = None) -> "xarray.DataArray":
        """f over a box that holds all stored blocks, with three velocity coordinates."""
        frame = self._frame(b)
        shape = tuple(map(len, frame.points))
        require(
            math.prod(shape) <= MAX_DENSE_CELLS,
            f"a dense array of {shape} is past the limit of {MAX_DENSE_CELLS} cells; take a slice or a projection",
        )
        data = np.zeros(shape, np.float32)
        if b is None:
            data[self._places()] = self.values
        else:
            for layer, at in enumerate(frame.points[2]):
                data[:, :, layer] = self._plane(frame, 0, 1, at)
        return _labelled(data, frame, [0, 1, 2], _UNITS[3])

    def slice(
        self, first: str, second: str, *, at: float | None = None, b: ArrayLike | None = None
    ) -> "xarray.DataArray":
        """f in the plane of two axes. The third velocity is `at` (m/s), by default that of the bulk."""
        frame = self._frame(b)
        axes = _axes_of(frame, (first, second))
        normal = 3 - sum(axes)
        at = float(frame.directions[normal] @ self.bulk_velocity) if at is None else at
        require(math.isfinite(at), f"the velocity of a slice must be finite, not {at}")
        plane = _labelled(self._plane(frame, axes[0], axes[1], at), frame, axes, _UNITS[3])
        return plane.assign_coords({frame.names[normal]: ((), at, {"units": "m/s"})})

    def project(self, *axes: str, b: ArrayLike | None = None) -> "xarray.DataArray":
        """f along one or two axes, integrated over the others."""
        require(len(axes) in (1, 2), f"a projection keeps one or two axes, not {len(axes)}")
        frame = self._frame(b)
        kept = _axes_of(frame, axes)
        first, second = (kept + [axis for axis in range(3) if axis not in kept])[:2]
        normal = 3 - first - second
        data = np.zeros((len(frame.points[first]), len(frame.points[second])))
        if b is None:
            places = self._places()
            sums = self.values.sum(axis=3 - normal, keepdims=True, dtype=float)
            np.add.at(data, (places[first], places[second]), sums)
        else:
            for at in frame.points[normal]:
                data += self._plane(frame, first, second, at)
        data *= frame.spacing[normal]
        if len(kept) == 1:
            data = data.sum(axis=1) * frame.spacing[second]
        return _labelled(data, frame, kept, _UNITS[len(kept)])

    def _block_indices(self) -> Array:
        """[block, 3]; the middle block stands in if there is none, so that views are never empty."""
        return self.mesh.block_indices(self.block_ids) if len(self.block_ids) else np.array([self.mesh.blocks]) // 2

    def _places(self) -> tuple[Array, Array, Array]:
        """The indices of the values within the bounding box of the blocks."""
        blocks = self.mesh.block_indices(self.block_ids) - self._block_indices().min(axis=0)
        cells = BLOCK_WIDTH * blocks[:, :, None] + np.arange(BLOCK_WIDTH)
        return cells[:, 0, None, None, :], cells[:, 1, None, :, None], cells[:, 2, :, None, None]

    def _frame(self, b: ArrayLike | None) -> _Frame:
        mesh, blocks = self.mesh, self._block_indices()
        if b is None:
            first, end = BLOCK_WIDTH * blocks.min(axis=0), BLOCK_WIDTH * (blocks.max(axis=0) + 1)
            points = [mesh.centres(axis)[first[axis] : end[axis]] for axis in range(3)]
            return _Frame(MESH_AXES, np.eye(3), points, mesh.spacing)
        step, width = mesh.spacing.min(), BLOCK_WIDTH * mesh.spacing
        directions = _aligned_directions(b, self.bulk_velocity, negligible=1e-3 * step)
        centres = (mesh.lower + (blocks + 0.5) * width) @ directions.T
        reach = np.abs(directions) @ (width + mesh.spacing) / 2
        first, end = np.floor((centres.min(axis=0) - reach) / step), np.ceil((centres.max(axis=0) + reach) / step)
        points = [(np.arange(first[axis], end[axis]) + 0.5) * step for axis in range(3)]
        return _Frame(ALIGNED_AXES, directions, points, np.full(3, step))

    def _plane(self, frame: _Frame, first: int, second: int, at: float) -> Array:
        """f at the points of two axes, by trilinear interpolation."""
        velocities = (
            frame.points[first][:, None, None] * frame.directions[first]
            + frame.points[second][:, None] * frame.directions[second]
            + at * frame.directions[3 - first - second]
        )
        # Rounded, so that a point at a cell's centre takes nothing from its neighbours.
        position = np.round((velocities - self.mesh.lower) / self.mesh.spacing - 0.5, 9)
        below = np.floor(position)
        plane = np.zeros(position.shape[:2])
        for corner in itertools.product((0, 1), repeat=3):
            weight = np.where(corner, position - below, 1 - (position - below)).prod(axis=-1)
            plane += weight * self._lookup(below + corner)
        return plane

    def _lookup(self, cells: Array) -> Array:
        """f in the velocity cells [..., 3], which may lie outside the mesh."""
        if not len(self.block_ids):
            return np.zeros(cells.shape[:-1])
        inside = np.clip(cells, 0, np.multiply(self.mesh.blocks, BLOCK_WIDTH) - 1).astype(np.int64)
        blocks, local = np.divmod(inside, BLOCK_WIDTH)
        ids = self.mesh.block_ids(blocks)
        slots = np.searchsorted(self.block_ids, ids).clip(max=len(self.block_ids) - 1)
        stored = (self.block_ids[slots] == ids) & (inside == cells).all(axis=-1)
        return np.where(stored, self.values[slots, local[..., 2], local[..., 1], local[..., 0]], 0)


def _aligned_directions(b: ArrayLike, bulk: Array, negligible: float) -> Array:
    field = np.asarray(b, float)
    require(
        field.shape == (3,) and np.isfinite(field).all() and field.any(),
        f"axes aligned with B need a field of three finite components that is not zero, not {field}",
    )
    parallel = field / np.linalg.norm(field)
    across = bulk - (bulk @ parallel) * parallel
    if np.linalg.norm(across) < negligible:
        axis = np.abs(parallel).argmin()
        across = np.eye(3)[axis] - parallel[axis] * parallel
    across /= np.linalg.norm(across)
    return np.array([parallel, across, np.cross(parallel, across)])


def _axes_of(frame: _Frame, names: tuple[str, ...]) -> list[int]:
    require(
        set(names) <= set(frame.names) and len(set(names)) == len(names),
        f"the axes {', '.join(map(str, names))} must be different ones of {', '.join(MESH_AXES)}, "
        f"or with b given, of {', '.join(ALIGNED_AXES)}",
    )
    return [frame.names.index(name) for name in names]


def _labelled(data: Array, frame: _Frame, axes: list[int], units: str) -> "xarray.DataArray":
    import xarray

    coordinates = [
        (frame.names[axis], frame.points[axis], {"units": "m/s", "direction": frame.directions[axis]}) for axis in axes
    ]
    return xarray.DataArray(data, coordinates, name="f", attrs={"units": units})
