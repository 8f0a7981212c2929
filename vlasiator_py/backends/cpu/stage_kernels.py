"""An entry point for each stage of a sweep, on one cell: the very routines that `accelerate` calls."""

from vlasiator_py.backends.cpu.blocks import Pool, cell_of
from vlasiator_py.backends.cpu.build_columns import ColumnSets, build_columns
from vlasiator_py.backends.cpu.column_extents import column_extents, is_usable, sweep_map
from vlasiator_py.backends.cpu.fill_probe import Blocks, Box, bounding_box, fill_probe, locate_blocks
from vlasiator_py.backends.cpu.flatten_probe import flatten_probe
from vlasiator_py.backends.cpu.remap_columns import Remap, remap_columns
from vlasiator_py.backends.cpu.reorder_blocks import reorder_blocks
from vlasiator_py.backends.cpu.scan_probe import Starts, scan_probe
from vlasiator_py.backends.cpu.team import Shift, next_task
from vlasiator_py.backends.cpu.tracing import Pointer, kernel, pointers


@kernel
def run_bounding_box(shift: Shift, pool: Pool, axis: int, places: Pointer, result: Pointer) -> None:
    shift, pool, places, result = pointers(shift, pool, places, result)
    index, team = next_task(shift)
    box = bounding_box(locate_blocks(team, cell_of(pool, index), pool.mesh, places), axis)
    for field in range(len(box)):
        result[field] = box[field]


@kernel
def run_fill_probe(shift: Shift, blocks: Blocks, axis: int, box: Box, probe: Pointer) -> None:
    shift, blocks, probe = pointers(shift, blocks, probe)
    fill_probe(next_task(shift)[1], blocks, axis, box, probe)


@kernel
def run_flatten_probe(shift: Shift, box: Box, probe: Pointer, columns: Pointer, blocks: Pointer) -> None:
    shift, probe, columns, blocks = pointers(shift, probe, columns, blocks)
    flatten_probe(next_task(shift)[1], box, probe, columns, blocks)


@kernel
def run_scan_probe(shift: Shift, lines: int, columns: Pointer, blocks: Pointer, starts: Starts) -> None:
    shift, columns, blocks, starts = pointers(shift, columns, blocks, starts)
    scan_probe(next_task(shift)[1], lines, columns, blocks, starts)


@kernel
def run_build_columns(shift: Shift, box: Box, probe: Pointer, starts: Starts, built: ColumnSets) -> None:
    shift, probe, starts, built = pointers(shift, probe, starts, built)
    build_columns(next_task(shift)[1], box, probe, starts, built)


@kernel
def run_column_extents(
    shift: Shift, built: ColumnSets, row: Pointer, axis: int, length: int, margin: int, results: tuple[Pointer, ...]
) -> None:
    shift, built, row, (targets, offsets, at_wall) = pointers(shift, built, row, results)
    if is_usable(row, axis):
        at_wall[0] = column_extents(next_task(shift)[1], built, sweep_map(row, axis, length), margin, targets, offsets)


@kernel
def run_reorder_blocks(target: Pointer, values: Pointer, slots: Pointer, count: int, axis: int) -> None:
    target, values, slots = pointers(target, values, slots)
    reorder_blocks(target, values, slots, count, axis)


@kernel
def run_remap_columns(shift: Shift, built: ColumnSets, row: Pointer, axis: int, length: int, remap: Remap) -> None:
    shift, built, row, remap = pointers(shift, built, row, remap)
    if is_usable(row, axis):
        remap_columns(next_task(shift)[1], built, sweep_map(row, axis, length), remap)
