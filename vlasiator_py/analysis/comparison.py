"""The distances between two runs, variable by variable."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from vlasiator_py.analysis.cells import Box, unknown
from vlasiator_py.analysis.run import Run, Snapshot
from vlasiator_py.core.arrays import Array
from vlasiator_py.core.errors import InputError, require
from vlasiator_py.mesh.grid import SpatialGrid
from vlasiator_py.mesh.vdf import VDF
from vlasiator_py.mesh.velocity_mesh import BLOCK_SHAPE, VelocityMesh
from vlasiator_py.storage.variables import table_key

PARTITION_DEPENDENT = {"vg_rank", "fg_rank", "vg_loadbalance_weight"}
BOOKKEEPING = {"P/vg_blocks", "P/vg_acceleration_subcycles", "P/vg_rho_loss_adjust", "vg_f_saved"}
SAME_TIME = 1e-9
NEAR_TIME = 1e-2


class Distance(NamedTuple):
    """How far apart one quantity is. Each norm is that of A − B over the larger of those of A and B."""

    name: str
    l1: float
    l2: float
    maximum: float
    place: str
    """Where the largest difference is; empty if there is none."""
    fails: bool


@dataclass(frozen=True)
class Comparison:
    """What `diff` found. `mismatches` could not be compared and count as differences; `notes` do not count."""

    distances: list[Distance] = field(default_factory=list)
    mismatches: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def agrees(self) -> bool:
        """Whether everything is within the tolerance."""
        return not self.mismatches and not any(distance.fails for distance in self.distances)

    def __bool__(self) -> bool:
        raise InputError("`if diff(a, b)` could mean either outcome; ask for diff(a, b).agrees")

    def __str__(self) -> str:
        width = max((len(distance.name) for distance in self.distances), default=0)
        lines = [f"  {'':{width}}  {'L1':>8}  {'L2':>8}  {'max':>8}  worst place"] if self.distances else []
        for name, *norms, place, fails in self.distances:
            figures = "  ".join(f"{norm:8.1e}" if norm else f"{0:8}" for norm in norms)
            lines.append(f"{'!' if fails else ' '} {name:{width}}  {figures}  {place}".rstrip())
        return "\n".join(lines + [f"! {text}" for text in self.mismatches] + [f"  {text}" for text in self.notes])


def diff(a: Run | Snapshot, b: Run | Snapshot, *, rtol: float = 0.0, variables: Sequence[str] = ()) -> Comparison:
    """Compare two streams, or two snapshots. They agree if no maximum distance exceeds `rtol`.

    `variables` limits the comparison; it may name derived variables, and f as "P/vdf".
    """
    require(0 <= rtol < math.inf, f"rtol must not be negative, and is {rtol}")
    require(
        any(isinstance(a, kind) and isinstance(b, kind) for kind in (Run, Snapshot)),
        "diff takes two runs, as vlasiator_py.open gives them, or two snapshots",
    )
    require(not isinstance(variables, str), f"variables must be a list of names, not the text {variables!r}")
    first, second = (one if isinstance(one, Run) else one.run for one in (a, b))
    result = Comparison()
    if not _same_box(first.grid, second.grid):
        result.mismatches.append(f"the grids differ: {first.grid} and {second.grid}")
        return result
    if first.species.keys() != second.species.keys() and not variables:
        result.mismatches.append(f"the species differ: {', '.join(first.species)} and {', '.join(second.species)}")
    pairs = [(a, b)] if isinstance(a, Snapshot) and isinstance(b, Snapshot) else _pairs(first, second, result)
    names = _asked(variables, first, second) if variables else _shared(first, second, result)
    tallies = {name: _Tally() for name in ("time", *names)}
    for pair in pairs:
        _compare_snapshots(pair, tallies, result)
    for name, tally in tallies.items():
        is_total = name != "time" and name in first.dataset and first.dataset[name].ndim == 1
        counts = name in variables or not rtol or not (is_total or table_key(name) in BOOKKEEPING)
        if tally.compared and counts:
            result.distances.append(tally.distance(name, rtol))
        elif name in variables and pairs:
            result.mismatches.append(f"no cell has a saved {name} in both")
    result.notes[:] = dict.fromkeys(result.notes)
    result.mismatches[:] = dict.fromkeys(result.mismatches)
    return result


def _same_box(a: SpatialGrid | VelocityMesh, b: SpatialGrid | VelocityMesh) -> bool:
    """VLSV gives the corners only to rounding."""
    close = np.allclose([a.lower, a.upper], [b.lower, b.upper], rtol=1e-12, atol=1e-9 * a.spacing.min())
    return close and np.allclose(a.spacing, b.spacing, rtol=1e-9, atol=0)


def _pairs(a: Run, b: Run, result: Comparison) -> list[tuple[Snapshot, Snapshot]]:
    """Snapshots at the same time, or failing that at the same step and nearly the same time."""
    pairs = []
    for one in a:
        apart, same_step = np.abs(b.times - one.time), b.steps == one.step
        matches = np.flatnonzero(apart <= abs(one.time) * np.where(same_step, NEAR_TIME, SAME_TIME))
        if len(matches):
            pairs.append((one, b[int(matches[apart[matches].argmin()])]))
    ends = [f"{run.times[-1]:.9g} s (step {run.steps[-1]})" if len(run) else "no snapshot" for run in (a, b)]
    if not pairs:
        result.mismatches.append(f"no two snapshots are at the same time; A ends with {ends[0]}, B with {ends[1]}")
    elif (pairs[-1][0].time, pairs[-1][1].time) != (a.times[-1], b.times[-1]) and not (
        a.path.is_file() or b.path.is_file()
    ):
        result.mismatches.append(f"A ends at {ends[0]}, B at {ends[1]}")
    if pairs and len(pairs) < max(len(a), len(b)):
        result.notes.append(f"snapshots compared: {len(pairs)}, of {len(a)} in A and {len(b)} in B")
    return pairs


def _comparable(run: Run) -> list[str]:
    return [*map(str, run.dataset.data_vars), *(f"{species}/vdf" for species in run.species)]


def _asked(names: Sequence[str], *runs: Run) -> Sequence[str]:
    for run in runs:
        known = dict.fromkeys(_comparable(run) + run.variables)
        for name in names:
            if name not in known:
                raise unknown(f"variable of {run.path} named", name, known)
    return names


def _shared(a: Run, b: Run, result: Comparison) -> list[str]:
    in_a, in_b = ([name for name in _comparable(run) if name not in PARTITION_DEPENDENT] for run in (a, b))
    for side, run, own, other in (("A", a, in_a, in_b), ("B", b, in_b, in_a)):
        if alone := [name for name in run._catalogue.stored() if name in own and name not in other]:
            result.notes.append(f"only in {side}: {', '.join(alone)}")
    return sorted(set(in_a) & set(in_b), key=lambda name: (name in a.dataset and a.dataset[name].ndim == 1, name))


class _Tally:
    """The norms of A − B, A and B, summed over all that has been compared."""

    def __init__(self) -> None:
        self.norms = np.zeros((3, 3))  # [difference, A or B; sum, sum of squares or largest]
        self.place, self.compared = "", False

    def add(self, a: Array, b: Array) -> tuple[int, ...] | None:
        """Count two arrays. Returns the index of their largest difference if it is the largest so far."""
        self.compared = True
        if not a.size:
            return None
        a, b = a.astype(float), b.astype(float)
        with np.errstate(invalid="ignore"):
            apart = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.abs(a - b))
        apart = np.where(np.isnan(apart), np.inf, apart)
        worst = apart.max() > self.norms[0, 2]
        self._include(0, apart)
        self.add_scale(a, b)
        return tuple(map(int, np.unravel_index(apart.argmax(), apart.shape))) if worst else None

    def add_scale(self, a: Array, b: Array) -> None:
        """Count two arrays only towards the size that differences are measured against."""
        for row, values in ((1, a), (2, b)):
            self._include(row, np.abs(np.where(np.isfinite(values), values, 0)))

    def _include(self, row: int, sizes: Array) -> None:
        self.norms[row, :2] += sizes.sum(), np.square(sizes).sum()
        self.norms[row, 2] = max(self.norms[row, 2], sizes.max())

    def distance(self, name: str, rtol: float) -> Distance:
        scale = self.norms[1:].max(axis=0)
        l1, squares, maximum = (self.norms[0] / np.where(scale > 0, scale, 1)).tolist()
        return Distance(name, l1, math.sqrt(squares), maximum, self.place, maximum > rtol)


def _compare_snapshots(pair: tuple[Snapshot, Snapshot], tallies: dict[str, _Tally], result: Comparison) -> None:
    a, b = pair
    boxes = [Box(one.run._catalogue, [one._index]) for one in pair]
    for name, tally in tallies.items():
        if name.endswith("/vdf"):
            _compare_distributions(a, b, name.removesuffix("/vdf"), tally, result)
        elif name in a.run.variables:
            _compare_variable(boxes, name, tally, a.step, result)
        elif tally.add(*(np.array([one.time if name == "time" else one[name]]) for one in pair)):
            tally.place = f"step {a.step}"


def _compare_variable(boxes: list[Box], name: str, tally: _Tally, step: int, result: Comparison) -> None:
    a, b = (box[name][0] for box in boxes)
    if a.shape != b.shape:
        result.mismatches.append(f"{name} has the shape {a.shape} in A and {b.shape} in B")
        return
    if worst := tally.add(a, b):
        component = "".join(f", {boxes[0].catalogue.describe(name).components[index]}" for index in worst[3:])
        tally.place = f"step {step}, cell {worst[:3]}{component}"
    # An isotropic tensor has only noise off its diagonal, so that part is measured against the whole.
    diagonal = name.replace("_offdiagonal", "_diagonal")
    if diagonal != name and all(diagonal in box.dataset for box in boxes):
        tally.add_scale(*(box[diagonal] for box in boxes))


def _compare_distributions(a: Snapshot, b: Snapshot, species: str, tally: _Tally, result: Comparison) -> None:
    meshes = [one.run.species[species].mesh for one in (a, b)]
    if not _same_box(*meshes):
        result.mismatches.append(f"the velocity meshes of {species} differ: {meshes[0]} and {meshes[1]}")
        return
    in_a, in_b = (one.run._source.saved_cells(one._index, species) for one in (a, b))
    if not np.array_equal(in_a, in_b):
        result.notes.append(f"{species}/vdf is compared only in the cells where both have saved it")
    for cell_id in np.intersect1d(in_a, in_b).tolist():
        vdfs = [VDF(meshes[0], *one.run._source.read_blocks(one._index, species, cell_id)) for one in (a, b)]
        ids = np.union1d(vdfs[0].block_ids, vdfs[1].block_ids)
        values = np.zeros((2, len(ids), *BLOCK_SHAPE), np.float32)
        for side, vdf in zip(values, vdfs, strict=True):
            side[np.searchsorted(ids, vdf.block_ids)] = vdf.values
        if worst := tally.add(*values):
            velocities = np.broadcast_arrays(*meshes[0].velocities(ids[worst[0], None]))
            velocity = ", ".join(f"{along[0][worst[1:]] / 1e3:.6g}" for along in velocities)
            cell = tuple(a.run.grid.cell_indices(np.array(cell_id)).tolist())
            tally.place = f"step {a.step}, cell {cell}, v = ({velocity}) km/s"
