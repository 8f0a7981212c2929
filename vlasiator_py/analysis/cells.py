"""Stored and derived variables on a box of cells and snapshots. Only that box is read."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray

from vlasiator_py.analysis.derived import DERIVED
from vlasiator_py.core.arrays import Array, bounded_pieces
from vlasiator_py.core.errors import InputError, require
from vlasiator_py.mesh.boundaries import INTERIOR
from vlasiator_py.mesh.grid import SpatialGrid
from vlasiator_py.mesh.species import Species
from vlasiator_py.mesh.vectors import AXES
from vlasiator_py.storage.variables import GRID_VARIABLES, table_key

CENTRED = "cell centre"
PIECE_CELLS = 2**18
_ON_LOWER_SIDE = {"lower faces": np.eye(3, dtype=bool), "lower edges": ~np.eye(3, dtype=bool)}  # [component, axis]
_USUAL_ORDER = {frozenset(entry.components): entry.components for entry in GRID_VARIABLES.values()}


class UnknownName(InputError, KeyError):
    """A variable, species or stream that is not there."""

    def __str__(self) -> str:
        return str(self.args[0])


def unknown(what: str, name: object, known: Iterable[str], meant: Iterable[str] = ()) -> UnknownName:
    """The error for a wrong name, with the near ones, or else those that may be `meant`, or else all."""
    names, text = list(known), str(name).lower()
    containing = sorted((other for other in names if text.rpartition("/")[2] in other.lower()), key=len)[:5]
    near = list(dict.fromkeys(difflib.get_close_matches(str(name), names, 3, 0.7) + containing)) or list(meant)
    hint = f"did you mean {', '.join(near)}?" if near else f"there are {', '.join(names) or 'none'}"
    return UnknownName(f"no {what} {name!r}; {hint}")


class Description(NamedTuple):
    """What a variable is. Components are in the order in which a Box gives them."""

    units: str
    long_name: str
    components: tuple[str, ...]
    staggering: str

    def on_lower_side(self) -> Array:
        """bool [component, axis]: whether a component sits on the cell's lower side, not half-way along the axis."""
        return _ON_LOWER_SIDE.get(self.staggering, np.zeros((max(len(self.components), 1), 3), bool))


class Catalogue(NamedTuple):
    """The variables of a stream."""

    dataset: xarray.Dataset
    grid: SpatialGrid
    species: Mapping[str, Species]

    def stored(self) -> list[str]:
        """The names of the variables on the grid."""
        return [str(name) for name, variable in self.dataset.data_vars.items() if "x" in variable.dims]

    def derived(self) -> list[str]:
        """The names of the derived variables."""
        names = [key for key in DERIVED if "/" not in key]
        names += [f"{species}/{key[2:]}" for species in self.species for key in DERIVED if "/" in key]
        return [name for name in names if name not in self.dataset]

    def describe(self, name: str) -> Description:
        """A variable on the grid, stored or derived."""
        require(isinstance(name, str), f"a variable is given by its name, such as 'fg_b', not as {type(name).__name__}")
        if name in self.derived():
            entry = DERIVED[table_key(name)]
            return Description(entry.units, entry.description, entry.components, CENTRED)
        if name not in self.stored():
            if name in self.dataset.data_vars:
                raise InputError(f"{name} is one number a snapshot, not a variable on the grid")
            names, words = self.stored() + self.derived(), str(name).rpartition("/")[2].lower()
            meant = (other for other in names if words in self.describe(other).long_name.lower())
            raise unknown("variable", name, names, meant)
        stated = self.dataset.variables[name].attrs
        labels = tuple(stated.get("components", ()))
        ordered = _USUAL_ORDER.get(frozenset(labels), labels)
        return Description(stated["units"], stated["long_name"], ordered, stated["staggering"])


class Box:
    """The cells with the given ascending indices along each axis (None for all), in some snapshots.

    Values are NumPy arrays [time, x, y, z[, component]].
    """

    def __init__(
        self,
        catalogue: Catalogue,
        snapshots: Sequence[int] | Array,
        indices: Sequence[Array | None] = (None, None, None),
    ) -> None:
        self.catalogue, self.snapshots = catalogue, np.asarray(snapshots)
        self.dataset, self.grid, self.species = catalogue
        self.indices = [
            np.arange(n) if some is None else some for n, some in zip(self.grid.shape, indices, strict=True)
        ]
        self._values: dict[str, Array] = {}
        self._with_halo: Box | None = None

    def __getitem__(self, name: str) -> Array:
        if name not in self._values:
            components = self.catalogue.describe(name).components
            self._values[name] = self._read(name, components) if name in self.dataset else self._derive(name)
        return self._values[name]

    def _read(self, name: str, components: tuple[str, ...]) -> Array:
        variable = self.dataset.variables[name]
        values = variable[tuple(map(_as_slice, [self.snapshots, *self.indices]))].values
        stored = tuple(variable.attrs.get("components", ()))
        return values if stored == components else values[..., [stored.index(label) for label in components]]

    def _derive(self, name: str) -> Array:
        try:
            with np.errstate(divide="ignore", invalid="ignore"):
                values = DERIVED[table_key(name)].compute(Scope(self, name.rpartition("/")[0]))
        except UnknownName as error:
            missing = error.args[-1]
            raise UnknownName(f"{name} needs {missing}, which this output does not hold", missing) from None
        return np.where(np.isinf(values), np.nan, values)

    def needed(self, name: str) -> Array:
        """A variable that a derived one depends on. If it is missing, its name is the error's last argument."""
        if name not in self.dataset and name not in self.catalogue.derived():
            raise UnknownName(f"no variable {name!r}", name)
        return self[name]

    def interior(self) -> Array:
        """Which cells belong to no boundary; all, if the output does not say."""
        if "vg_boundarytype" in self.dataset:
            return self["vg_boundarytype"] == INTERIOR
        return np.ones((len(self.snapshots), *map(len, self.indices)), bool)

    def centred(self, name: str) -> Array:
        """A variable at the cell centres: a staggered one is averaged over the faces or edges of each cell."""
        values = self.needed(name)
        sides = self.catalogue.describe(name).on_lower_side()
        return self._averaged(name, sides, np.zeros(3, int)) if sides.any() else values

    def curl(self, name: str) -> Array:
        """At the cell centres, by centred differences of the centred vector; one-sided at the end of an open axis."""
        gradient = np.zeros((3, *self.needed(name).shape))
        sides = self.catalogue.describe(name).on_lower_side()
        for axis, step in enumerate(np.eye(3, dtype=int)):
            if self.grid.shape[axis] == 1:
                continue
            across = sides & (step == 0)
            change = self._averaged(name, across, step) - self._averaged(name, across, -step)
            apart = 2 if self.grid.periodic[axis] else self._moved(axis, 1) - self._moved(axis, -1)
            gradient[axis] = change / np.reshape(apart * self.grid.spacing[axis], (-1,) + (1,) * (3 - axis))
        return np.stack([gradient[a, ..., b] - gradient[b, ..., a] for a, b in ((1, 2), (2, 0), (0, 1))], axis=-1)

    def _moved(self, axis: int, step: int) -> Array:
        return wrapped(self.grid, axis, self.indices[axis] + step)

    def _averaged(self, name: str, sides: Array, shift: Array) -> Array:
        """Each component in the cells `shift` away, averaged with the next cell along the axes that `sides` marks."""
        if self._with_halo is None:
            around = [np.unique([self._moved(axis, step) for step in (-1, 0, 1)]) for axis in range(3)]
            same = all(len(wide) == len(own) for wide, own in zip(around, self.indices, strict=True))
            self._with_halo = self if same else Box(self.catalogue, self.snapshots, around)
        halo, components = self._with_halo, []
        for component, marked in enumerate(sides):
            values = halo[name][..., component]
            for axis in range(3):
                steps = shift[axis] + np.arange(1 + marked[axis])
                places = [np.searchsorted(halo.indices[axis], self._moved(axis, step)) for step in steps]
                values = np.mean([values.take(place, axis + 1) for place in places], axis=0)
            components.append(values)
        return np.stack(components, axis=-1)


def derived_everywhere(catalogue: Catalogue, name: str, snapshots: Array) -> xarray.DataArray:
    """A derived variable on the whole grid, computed a piece at a time so that its inputs take little memory."""
    grid, description = catalogue.grid, catalogue.describe(name)
    values = np.empty((len(snapshots), *grid.shape, *[len(description.components)] * bool(description.components)))
    for times in bounded_pieces(np.full(len(snapshots), grid.size), PIECE_CELLS):
        for slab in bounded_pieces(np.full(grid.shape[0], grid.size // grid.shape[0]), PIECE_CELLS):
            values[times, slab] = Box(catalogue, snapshots[times], (np.arange(slab.start, slab.stop), None, None))[name]
    coordinates = time_coordinates(catalogue.dataset, snapshots)
    coordinates |= {label: (label, grid.centres(axis), {"units": "m"}) for axis, label in enumerate(AXES)}
    return labelled(name, description, values, ("time", *AXES), coordinates)


@dataclass(frozen=True)
class Scope:
    """A Box as a derived variable sees it: "vg_rho" is the density of the species `name`, or with "" of all."""

    box: Box
    name: str

    def __getitem__(self, name: str) -> Array:
        own = self.name and (f"P/{name}" in GRID_VARIABLES or f"P/{name}" in DERIVED)
        values = self.box.needed(f"{self.name}/{name}" if own else name)
        return values.astype(float, copy=False)

    @property
    def species(self) -> Species:
        """The species in scope."""
        return self.box.species[self.name]

    def of(self, species: str) -> "Scope":
        """The scope of one species."""
        return Scope(self.box, species)

    def each(self, name: str) -> Array:
        """[species, ...]: a variable of every species."""
        return np.array([self.of(species)[name] for species in self.box.species or ["proton"]])


def wrapped(grid: SpatialGrid, axis: int, indices: Array) -> Array:
    """Indices along an axis, brought inside it: around if it is periodic, else to its end."""
    return indices % grid.shape[axis] if grid.periodic[axis] else indices.clip(0, grid.shape[axis] - 1)


def time_coordinates(dataset: xarray.Dataset, snapshots: Array) -> dict[str, Any]:
    """The time and the step of some snapshots."""
    times, steps = dataset["time"].values[snapshots], dataset["step"].values[snapshots]
    return {"time": ("time", times, {"units": "s"}), "step": ("time", steps)}


def labelled(
    name: str, description: Description, values: Array, dimensions: tuple[str, ...], coordinates: dict[str, Any]
) -> xarray.DataArray:
    """A DataArray, with a last dimension "component" if the variable has one."""
    if description.components:
        dimensions, coordinates = (*dimensions, "component"), coordinates | {"component": list(description.components)}
    attributes = {"units": description.units, "long_name": description.long_name, "staggering": description.staggering}
    return xarray.DataArray(values, coordinates, dimensions, name, attributes)


def _as_slice(indices: Array) -> slice | Array:
    consecutive = len(indices) and (np.diff(indices) == 1).all()
    return slice(int(indices[0]), int(indices[-1]) + 1) if consecutive else indices
