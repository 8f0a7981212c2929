"""The Shape of every cell of LANES lines through a column.

`cells` points at the first row. Rows lie a PLANE apart, with four rows of zeros beyond each end.
"""

from vlasiator_py.backends.cpu.lanes import LANES, PLANE, any_lane, load, store
from vlasiator_py.backends.cpu.limiters import (
    ParabolicFace,
    QuarticFace,
    Shape,
    bounded_quartic,
    line_shape,
    monotone_quartic,
    parabola_shape,
    parabolic_face,
    quartic_face,
)
from vlasiator_py.backends.cpu.machine import keep_rolled
from vlasiator_py.backends.cpu.tracing import Lanes, Pointer, formula, routine

SCHEMES = ("plm", "ppm", "pqm")
PLM, PPM, PQM = range(3)
SHAPE = 4 * LANES
"""The floats in a stored Shape."""


def load_shape(source: Pointer) -> Shape:
    """A Shape from scratch."""
    return Shape(*(load(source + lane) for lane in range(0, SHAPE, LANES)))


def _store_shape(target: Pointer, shape: Shape) -> None:
    for index, number in enumerate(shape):
        store(target + LANES * index, number)


def _step(cell: Pointer, row: int) -> Lanes:
    """What f gains across the lower face of the cell `row` rows on."""
    return load(cell + PLANE * row) - load(cell + PLANE * (row - 1))


@formula
def _fit_line(cell: Pointer, shape: Pointer) -> None:
    _store_shape(shape, line_shape(_step(cell, 0), _step(cell, 1)))


@formula
def _parabolic_face_below(cell: Pointer) -> ParabolicFace:
    return parabolic_face(_step(cell, -1), _step(cell, 0), _step(cell, 1))


@formula
def _fit_parabola(cell: Pointer, lower: ParabolicFace, shape: Pointer) -> ParabolicFace:
    upper = _parabolic_face_below(cell + PLANE)
    _store_shape(shape, parabola_shape(lower, upper))
    return upper


@formula
def _quartic_face_below(cell: Pointer) -> QuarticFace:
    return quartic_face([load(cell + PLANE * row) for row in range(-4, 4)])


@formula
def _fit_quartic(cell: Pointer, lower: QuarticFace, shape: Pointer) -> tuple[QuarticFace, Lanes]:
    upper = _quartic_face_below(cell + PLANE)
    bounded, suspect = bounded_quartic(lower, upper)
    _store_shape(shape, bounded)
    return upper, any_lane(suspect)


@formula
def _mend_quartic(cell: Pointer, shape: Pointer) -> None:
    bounded = load_shape(shape)
    keep_rolled()  # or LLVM stores only the changed lanes, which with AVX2 is very slow on AMD's processors
    _store_shape(shape, monotone_quartic(bounded, _step(cell, 0), _step(cell, 1)))


@routine
def reconstruct(cells: Pointer, rows: int, scheme: int, shapes: Pointer, suspects: Pointer) -> None:
    """Fill shapes[row]. PQM lists the rows that need its inflexion test, where a branch would be mispredicted."""
    if scheme == PLM:
        for row in range(rows):
            keep_rolled()
            _fit_line(cells + PLANE * row, shapes + SHAPE * row)
    elif scheme == PPM:
        parabolic = _parabolic_face_below(cells)
        for row in range(rows):
            parabolic = _fit_parabola(cells + PLANE * row, parabolic, shapes + SHAPE * row)
    else:
        quartic, count = _quartic_face_below(cells), 0
        for row in range(rows):
            quartic, suspect = _fit_quartic(cells + PLANE * row, quartic, shapes + SHAPE * row)
            suspects[count] = row
            count += suspect
        for index in range(count):
            _mend_quartic(cells + PLANE * suspects[index], shapes + SHAPE * suspects[index])
