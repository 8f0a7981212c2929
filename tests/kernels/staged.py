"""A back end's stages, chained."""

from kernels.cells import unpacked


def columns_of(backend, f, axis):
    probe = backend.stages.fill_probe(f, axis)
    lines = backend.stages.flatten_probe(probe)
    return backend.stages.build_columns(probe, lines, backend.stages.scan_probe(lines))


def staged_sweep(backend, f, axis, rows, reconstruction):
    """The target blocks of each cell, in order of set, and what left the mesh."""
    stages, columns = backend.stages, columns_of(backend, f, axis)
    extents = stages.column_extents(f, columns, axis, rows, 0)
    reordered = stages.reorder_blocks(f, columns, axis)
    targets, lost = stages.remap_columns(f, columns, extents, reordered, axis, rows, reconstruction)
    return unpacked(backend, targets), lost
