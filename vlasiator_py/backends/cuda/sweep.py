"""One sweep of many cells: the stages as launches, with one wait for the sizes of the result."""

from typing import NamedTuple

import numpy as np

from vlasiator_py.backends.cuda.pool import CudaPool
from vlasiator_py.backends.cuda.sources import constant
from vlasiator_py.backends.cuda.structs import BOX_WIDTH, Blocks, Lists, as_int32, mesh_of, parts_for, volumes_of
from vlasiator_py.backends.stages import Reconstruction
from vlasiator_py.core.arrays import Array, DeviceArray, offsets_of
from vlasiator_py.mesh.velocity_mesh import VelocityMesh

NO_BLOCK = 0xFFFFFFFF
"""The id of a target block that is not worth keeping."""


class Chunk(NamedTuple):
    """Cells on their way through the sweeps. Their blocks are in any order, and some are NO_BLOCK."""

    blocks: Blocks
    counts: Array
    boxes: Array  # each holds its cell's blocks, and may be larger than it need be


class DeviceColumns(NamedTuple):
    """`stages.Columns` on the device. A cell's part of an array may be longer than its totals."""

    slots_start: DeviceArray
    slots: DeviceArray
    columns_start: DeviceArray
    columns: DeviceArray
    sets_start: DeviceArray
    sets: DeviceArray
    totals: DeviceArray  # int32 [cell, 3]: columns, sets and blocks


class Sweep(NamedTuple):
    """What is done to a chunk."""

    mesh: VelocityMesh
    axis: int
    rows: Array | DeviceArray  # float64 [cell, 4]


class Reach(NamedTuple):
    """The target blocks of a sweep."""

    extents: DeviceArray  # int32 [set, 3]: the first k, one past the last, and the slot of the first
    boxes: Array
    blocks: Array
    sets: Array
    at_wall: Array


def find_columns(backend: CudaPool, chunk: Chunk, mesh: VelocityMesh, axis: int) -> DeviceColumns:
    """The first four stages."""
    cells = len(chunk.counts)
    p, q = (3 + other for other in range(3) if other != axis)
    starts = [offsets_of(n) for n in (volumes_of(chunk.boxes), chunk.boxes[:, p] * chunk.boxes[:, q], chunk.counts)]
    places, line_count, blocks = (int(start[-1]) for start in starts)
    boxes, probe_start, lines_start, slots_start = backend.device.upload_tables(chunk.boxes, *starts)

    probe = boxes, probe_start, backend.scratch("probe", (places,), np.int32), axis
    backend.launch("fill_probe", cells, chunk.blocks.lists, mesh_of(mesh), probe)

    by_line = backend.scratch("lines", (5, line_count), np.int32)
    lines = lines_start, by_line[0], by_line[1]
    backend.launch("flatten_probe", cells, probe, lines)

    totals = backend.empty((cells, 3), np.int32)
    offsets = by_line[2], by_line[3], by_line[4], totals
    backend.launch("scan_probe", cells, lines, offsets)

    # A cell has no more columns than blocks, and no more sets than lines.
    slots, columns = backend.scratch("slots", (blocks,), np.int32), backend.scratch("columns", (blocks, 3), np.int32)
    sets = backend.scratch("sets", (line_count, 4), np.int32)
    found = DeviceColumns(slots_start, slots, slots_start, columns, lines_start, sets, totals)
    backend.launch("build_columns", cells, probe, lines, offsets, found)
    return found


def column_extents(backend: CudaPool, columns: DeviceColumns, sweep: Sweep, wall_margin: int) -> Reach:
    """The fifth stage; it waits for the device."""
    extents = backend.scratch("extents", (len(columns.sets), 3), np.int32)
    found = backend.empty((len(columns.totals), BOX_WIDTH + 3), np.int32)
    margin = min(wall_margin, max(sweep.mesh.blocks) + 1)
    arguments = columns, mesh_of(sweep.mesh), sweep.axis, sweep.rows, margin, extents, found
    backend.launch("column_extents", len(found), *arguments)
    reach = backend.to_host(found)
    blocks, sets, at_wall = reach[:, BOX_WIDTH:].T
    return Reach(extents, reach[:, :BOX_WIDTH], as_int32(blocks), sets, at_wall != 0)


def remap_columns(
    backend: CudaPool,
    source: Blocks,
    columns: DeviceColumns,
    reach: Reach,
    sweep: Sweep,
    reconstruction: Reconstruction,
    least: float,
    wall_accounts: DeviceArray,
    scratch: str,
) -> Chunk:
    """The last two stages. A target block with no value as large as `least` gets no id."""
    packed = backend.packed_scratch(scratch, reach.blocks)
    backend.device.fill_bytes(packed.block_ids, NO_BLOCK & 0xFF)
    start, counts = backend.device.upload_tables(offsets_of(reach.blocks), reach.blocks)
    target = Blocks(packed.values, Lists(packed.block_ids, start, counts))
    parts = parts_for(reach.sets, constant("REMAP_TEAM") // constant("LANES"))
    where = reach.extents, sweep.rows, mesh_of(sweep.mesh), sweep.axis
    job = source, columns, *where, target, least, wall_accounts, parts
    backend.launch(f"remap_{reconstruction}", len(reach.blocks) * parts, job)
    return Chunk(target, reach.blocks, reach.boxes)
