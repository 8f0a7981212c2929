"""An ion species."""

import math
import re
from dataclasses import KW_ONLY, dataclass

from vlasiator_py.core.constants import ELEMENTARY_CHARGE, PROTON_MASS
from vlasiator_py.core.errors import require
from vlasiator_py.core.settings import check_fields
from vlasiator_py.mesh.velocity_mesh import VelocityMesh

MAX_HALO_WIDTH = 8
_NAME = re.compile(r"(?!__)\w[\w+-]{0,63}")


def require_name(name: str, what: str) -> None:
    """Names become folders of the store and attributes of XML files, so they are held to a safe alphabet."""
    require(
        isinstance(name, str) and _NAME.fullmatch(name),
        f"the {what} name {name!r} must be 1 to 64 letters, digits, '_', '+' or '-', "
        "and not start with '+', '-' or '__'",
    )


@dataclass(frozen=True)
class Species:
    """A kind of ion (by default the proton), its velocity mesh and its sparsity rule, in SI units.

    A block has content if one of its values reaches `threshold` (s³/m⁶); at zero or below, every block of the mesh
    is kept. Blocks within `halo_width` of one with content are kept too. With `conserve_mass`, a cell's f is scaled
    up to make good what dropping blocks takes away.
    """

    name: str
    mesh: VelocityMesh
    _: KW_ONLY
    mass: float = PROTON_MASS
    charge: float = ELEMENTARY_CHARGE
    threshold: float = 1e-15
    halo_width: int = 1
    conserve_mass: bool = False

    def __post_init__(self) -> None:
        check_fields(self)
        require_name(self.name, "species")
        require(0 < self.mass < math.inf, f"{self.name}: mass must be positive, not {self.mass}")
        require(math.isfinite(self.charge), f"{self.name}: charge must be finite, not {self.charge}")
        require(math.isfinite(self.threshold), f"{self.name}: threshold must be finite, not {self.threshold}")
        require(
            self.halo_width in range(MAX_HALO_WIDTH + 1),
            f"{self.name}: halo_width must be a whole number from 0 to {MAX_HALO_WIDTH}, not {self.halo_width}",
        )
