"""A MODEL of weak scaling to 1,000 GPUs. Nothing here is a measurement.

    python runs/scaling_model.py --step-rate CELLS/S --translation-rate CELLS/S --copy-bandwidth GB/S

`vlasiator-py bench bench_step` on one GPU gives the three costs. The cells and ghosts of the busiest rank are
counted on the real partition of a periodic cube. The network is assumed. A step then costs

    compute + packing + latency + transfer,

where with overlap only the part of the transfer that outlasts the translation counts. The model leaves out
contention in the network, uneven costs of cells, rebalancing and output. The defaults take about 20 s.
"""

import math
from typing import NamedTuple

import click
import numpy as np

import vlasiator_py as vp
from vlasiator_py.backends.interface import STENCIL
from vlasiator_py.core.arrays import Array
from vlasiator_py.mesh.velocity_mesh import BLOCK_SIZE
from vlasiator_py.parallel.communicator import Communicator
from vlasiator_py.parallel.partition import balanced_partition
from vlasiator_py.parallel.settings import PartitionName

BYTES_A_BLOCK = 4 * (BLOCK_SIZE + 1)
MAX_CELLS = 5 * 10**7
PACKING_TRAFFIC = 2
"""A ghost is read and written once more on its way, into the buffer from which it is sent."""


class Costs(NamedTuple):
    """In SI units, for one GPU."""

    step_rate: float
    translation_rate: float
    copy_bandwidth: float
    network: float
    latency: float
    rounds: int
    blocks: int


def owners_of_cube(side: int, ranks: int, partition: PartitionName) -> Array:
    """[z, y, x]: the rank of each cell, when all cost the same."""
    grid = vp.SpatialGrid(side, 0, 1)
    ids = np.arange(grid.size)
    cut = balanced_partition(Communicator(alone=True), grid, partition, ids, np.ones_like(ids), ranks)
    return cut.owners(ids).astype(np.int32).reshape(side, side, side)


def ghost_counts(owners: Array, ranks: int) -> Array:
    """[rank]: the other ranks' cells that it fetches in a step, summed over the three shifts."""
    counts = np.zeros(ranks, np.int64)
    for axis in range(3):
        served = [owners]
        for distance in (*range(-STENCIL, 0), *range(1, STENCIL + 1)):
            reader = np.roll(owners, distance, axis)
            is_new = np.logical_and.reduce([reader != earlier for earlier in served])
            counts += np.bincount(reader[is_new], minlength=ranks)
            served.append(reader)
    return counts


def step_seconds(costs: Costs, cells: Array, ghosts: Array, overlap: bool) -> float:
    """On the slowest rank, given each rank's cells and ghosts."""
    values, ghost_bytes = cells * costs.blocks * BLOCK_SIZE, ghosts * costs.blocks * BYTES_A_BLOCK
    transfer = np.maximum(ghost_bytes / costs.network - overlap * values / costs.translation_rate, 0)
    packing = PACKING_TRAFFIC * ghost_bytes / costs.copy_bandwidth
    latency = costs.rounds * costs.latency * math.log2(len(cells))
    return float((values / costs.step_rate + packing + transfer).max()) + latency


def table_row(costs: Costs, ranks: int, cells_a_rank: int, partition: PartitionName) -> str:
    side = round(math.cbrt(ranks * cells_a_rank))
    owners = owners_of_cube(side, ranks, partition)
    cells, ghosts = np.bincount(owners.ravel(), minlength=ranks), ghost_counts(owners, ranks)
    ideal = cells.mean() * costs.blocks * BLOCK_SIZE / costs.step_rate
    hidden, exposed = (ideal / step_seconds(costs, cells, ghosts, overlap) for overlap in (True, False))
    rates = " to ".join(f"{efficiency * ranks * costs.step_rate:.1e}" for efficiency in (exposed, hidden))
    return f"| {ranks:,} | {side}³ | {ghosts.max() / cells.mean():.2f} | {exposed:.0%} | {hidden:.0%} | {rates} |"


_POSITIVE = click.FloatRange(min=0, min_open=True)
_COUNT = click.IntRange(min=1)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--step-rate", type=_POSITIVE, required=True, help="Measured: phase-space cells/s of the whole step.")
@click.option("--translation-rate", type=_POSITIVE, required=True, help="Measured: the same of the translation.")
@click.option("--copy-bandwidth", type=_POSITIVE, required=True, help="Measured: GB/s, read plus written.")
@click.option("--network", type=_POSITIVE, default=25.0, help="Assumed: GB/s into one GPU while it also sends.")
@click.option("--latency", type=_POSITIVE, default=10.0, help="Assumed: µs for one level of a global operation.")
@click.option("--rounds", type=_COUNT, default=100, help="Assumed: global operations and exchanges a step.")
@click.option("--cells", type=_COUNT, default=24**3, help="Spatial cells a GPU.")
@click.option("--blocks", type=_COUNT, default=1212, help="Velocity blocks a cell.")
@click.option("--partition", type=click.Choice(["hilbert", "morton", "slabs"]), default="hilbert")
@click.option("--gpus", type=_COUNT, multiple=True, default=(1, 8, 64, 216, 512, 1000))
def main(
    step_rate: float,
    translation_rate: float,
    copy_bandwidth: float,
    network: float,
    latency: float,
    rounds: int,
    cells: int,
    blocks: int,
    partition: PartitionName,
    gpus: tuple[int, ...],
) -> None:
    if cells * max(gpus) > MAX_CELLS:
        raise click.UsageError(f"one process partitions the whole grid: --cells times --gpus is {MAX_CELLS:,} at most")
    costs = Costs(step_rate, translation_rate, 1e9 * copy_bandwidth, 1e9 * network, 1e-6 * latency, rounds, blocks)
    click.echo(
        f"A model, not a measurement: {cells * blocks * BYTES_A_BLOCK / 1e9:.1f} GB of f a GPU, {partition} partition, "
        f"and an assumed network of {network:g} GB/s a GPU and {latency:g} µs.\n\n"
        "| GPUs | Grid | Ghosts a cell, busiest rank | Efficiency, no overlap | Efficiency, full overlap | Cells/s |\n"
        "|---|---|---|---|---|---|"
    )
    for ranks in gpus:
        click.echo(table_row(costs, ranks, cells, partition))


if __name__ == "__main__":
    main()
