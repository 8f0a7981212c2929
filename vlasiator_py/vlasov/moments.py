"""Arithmetic on the moments of one species."""

import numpy as np

from vlasiator_py.backends.interface import Moments
from vlasiator_py.core.arrays import Array


def as_rows(moments: Moments) -> Array:
    """float64 [cell, 10]: the density, the velocity and the pressure."""
    return np.column_stack(moments)


def from_rows(rows: Array) -> Moments:
    """The inverse of `as_rows`."""
    return Moments(rows[:, 0].copy(), rows[:, 1:4].copy(), rows[:, 4:].copy())


def with_cells(moments: Moments, cells: Array, rows: Array) -> Moments:
    """A copy in which `cells` have the moments `rows`."""
    result = as_rows(moments)
    result[cells] = rows
    return from_rows(result)
