"""A species with its initial distribution."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from vlasiator_py.core.arrays import Array
from vlasiator_py.core.settings import check_fields
from vlasiator_py.mesh.profiles import Profile
from vlasiator_py.mesh.species import Species


@dataclass(frozen=True)
class Maxwellian:
    """A drifting Maxwellian peak: density (1/m³), temperature (K; one, or one for each axis) and velocity (m/s).

    Each is a constant, an array over the grid or a function of x, y, z. f is sampled at the centres of the velocity
    cells and is not normalised.
    """

    density: Profile
    temperature: Profile
    velocity: Profile = 0.0


@dataclass(frozen=True)
class Sampled:
    """An initial f (s³/m⁶) given as function(x, y, z, vx, vy, vz) of arrays that broadcast against each other.

    It is evaluated only in the blocks that overlap the velocity box from `lower` to `upper` (m/s).
    """

    function: Callable[[Array, Array, Array, Array, Array, Array], Array]
    lower: float | Sequence[float]
    upper: float | Sequence[float]


@dataclass(frozen=True)
class Population:
    """A species and its initial f: one Maxwellian, the sum of several (of none, for an empty box), or a Sampled."""

    species: Species
    initial: Maxwellian | Sequence[Maxwellian] | Sampled = ()

    def __post_init__(self) -> None:
        check_fields(self)
