"""Quantities that vary in space: a constant, an array over the grid, or a function of position."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from vlasiator_py.core.arrays import Array
from vlasiator_py.core.errors import InputError
from vlasiator_py.mesh.grid import SpatialGrid

Profile: TypeAlias = float | Sequence["Profile"] | Array | Callable[..., Any]
"""A number, an array of the grid's shape, or a function of the arrays x, y, z (m) that returns an array or a number.
A vector is three of them, an array with a last axis of 3, or a function that returns a tuple of three."""

CENTRE = (0.5, 0.5, 0.5)


def sample_scalar(profile: Profile, grid: SpatialGrid, indices: Array, name: str) -> Array:
    """float64 [cell]: the profile at the centres of the cells `indices` [cell, 3]."""
    return _column(_evaluate(profile, grid, indices, CENTRE, ()), grid, indices, name)


def sample_vector(
    profile: Profile,
    grid: SpatialGrid,
    indices: Array,
    name: str,
    *,
    within: Sequence[float] = CENTRE,
    time: float | None = None,
) -> Array:
    """float64 [cell, 3]: the profile at the point `within` each cell, in cell widths from its lower corner.

    A scalar stands for all three components. If `time` is given, a function takes it as its fourth argument.
    """
    place = (grid, indices, within, () if time is None else (time,))
    value = _evaluate(profile, *place)
    if isinstance(value, np.ndarray) and not callable(profile) and value.shape in ((3,), (*grid.shape, 3)):
        value = list(np.moveaxis(value, -1, 0))
    elif isinstance(value, np.ndarray) and value.shape == (3, len(indices)):
        value = list(value)
    elif not isinstance(value, list | tuple):
        value = [value] * 3
    if len(value) != 3:
        raise InputError(f"{name} must have three components, not {len(value)}")
    components = (_evaluate(component, *place) if callable(component) else component for component in value)
    return np.stack([_column(component, grid, indices, name) for component in components], axis=1)


def _evaluate(
    profile: Profile, grid: SpatialGrid, indices: Array, within: Sequence[float], extra: tuple[float, ...]
) -> Any:
    if callable(profile):
        return profile(*(grid.lower + (indices + np.asarray(within)) * grid.spacing).T, *extra)
    if isinstance(profile, np.ndarray) and profile.shape not in ((), (3,), grid.shape, (*grid.shape, 3)):
        raise InputError(f"an array of shape {profile.shape} does not fit a grid of {grid.shape} cells")
    return profile


def _column(value: Any, grid: SpatialGrid, indices: Array, name: str) -> Array:
    try:
        array = np.asarray(value, float)
        column = array[tuple(indices.T)] if array.shape == grid.shape else np.broadcast_to(array, len(indices)).copy()
    except (TypeError, ValueError):
        raise InputError(f"{name} must give one number for each position") from None
    if not np.isfinite(column).all():
        cell = tuple(indices[np.argmin(np.isfinite(column))].tolist())
        raise InputError(f"{name} is not finite in cell {cell}")
    return column
