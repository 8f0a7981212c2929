"""Variables computed from the stored ones, with analysator's names and meanings.

A name with "P/" exists for each population, and where `combined` is set also without it, for all of them together.
A stored variable of the same name takes precedence. Where a divisor is zero the result is NaN.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vlasiator_py.core.arrays import Array
from vlasiator_py.core.constants import BOLTZMANN, MU_0
from vlasiator_py.storage.variables import XYZ

if TYPE_CHECKING:
    from vlasiator_py.analysis.cells import Scope

ADIABATIC_INDEX = 5 / 3


class Derived(NamedTuple):
    """One derived quantity. `symbol` is in mathtext; `compute` looks up its inputs by name."""

    units: str
    symbol: str
    description: str
    compute: Callable[["Scope"], Array]
    components: tuple[str, ...] = ()
    combined: bool = True


def _norm(vector: Array) -> Array:
    return np.linalg.norm(vector, axis=-1)


def _field_direction(cells: "Scope") -> Array:
    return cells["vg_b_vol"] / _norm(cells["vg_b_vol"])[..., None]


def _parallel_pressure(cells: "Scope") -> Array:
    b = _field_direction(cells)
    pairs = b[..., [1, 0, 0]] * b[..., [2, 2, 1]]  # yz, xz, xy
    return (cells["vg_ptensor_diagonal"] * b**2 + 2 * cells["vg_ptensor_offdiagonal"] * pairs).sum(axis=-1)


def _perpendicular_pressure(cells: "Scope") -> Array:
    return (cells["vg_ptensor_diagonal"].sum(axis=-1) - cells["vg_p_parallel"]) / 2


def _centre_of_mass_velocity(cells: "Scope") -> Array:
    masses = cells.each("vg_rhom")[..., None]
    total = masses.sum(axis=0)
    return np.where(total > 0, (masses * cells.each("vg_v")).sum(axis=0) / total, 0)


def _current(cells: "Scope") -> Array:
    """The background field carries no current, but a VLSV file may hold only the total."""
    name = next((name for name in ("fg_b_perturbed", "vg_b_vol") if name in cells.box.dataset), "fg_b")
    return cells.box.curl(name) / MU_0


def _inertial_length(cells: "Scope") -> Array:
    species = cells.box.species
    ions = cells if cells.name else cells.of("proton" if "proton" in species or not species else next(iter(species)))
    return np.sqrt(1 / (MU_0 * ions["vg_rho"])) * np.sqrt(ions.species.mass) / abs(ions.species.charge)


def _gyroperiod(cells: "Scope") -> Array:
    return 2 * np.pi * cells.species.mass / (abs(cells.species.charge) * _norm(cells["vg_b_vol"]))


def _sum(name: str) -> Callable[["Scope"], Array]:
    return lambda cells: cells.each(name).sum(axis=0)


def _ratio(above: str, below: str, factor: float = 1.0) -> Callable[["Scope"], Array]:
    return lambda cells: factor * cells[above] / cells[below]


def _temperature(pressure: str) -> Callable[["Scope"], Array]:
    return _ratio(pressure, "vg_rho", 1 / BOLTZMANN)


# fmt: off
DERIVED = {
    "vg_rho": Derived("1/m^3", "n", "number density of all species", _sum("vg_rho")),
    "vg_rhom": Derived("kg/m^3", r"\rho_m", "mass density of all species", _sum("vg_rhom")),
    "vg_rhoq": Derived("C/m^3", r"\rho_q", "charge density of all species", _sum("vg_rhoq")),
    "vg_v": Derived("m/s", "V", "centre-of-mass velocity", _centre_of_mass_velocity, XYZ),
    "vg_ptensor_diagonal": Derived(
        "Pa", "P", "sum of the pressure tensors, diagonal", _sum("vg_ptensor_diagonal"), ("xx", "yy", "zz")),
    "vg_ptensor_offdiagonal": Derived(
        "Pa", "P", "sum of the pressure tensors, off-diagonal", _sum("vg_ptensor_offdiagonal"), ("yz", "xz", "xy")),
    "vg_b_vol": Derived("T", "B", "magnetic field at the cell centres", lambda c: c.box.centred("fg_b"), XYZ),
    "vg_e_vol": Derived("V/m", "E", "electric field at the cell centres", lambda c: c.box.centred("fg_e"), XYZ),
    "vg_j": Derived("A/m^2", "J", "current density", _current, XYZ),
    "vg_p_magnetic": Derived("Pa", "P_B", "magnetic pressure", lambda c: _norm(c["vg_b_vol"]) ** 2 / (2 * MU_0)),
    "vg_va": Derived("m/s", "v_A", "Alfvén speed", lambda c: np.sqrt(2 * c["vg_p_magnetic"] / c["vg_rhom"])),
    "vg_vs": Derived(
        "m/s", "v_s", "sound speed of the ions", lambda c: np.sqrt(ADIABATIC_INDEX * c["vg_pressure"] / c["vg_rhom"])),
    "vg_vms": Derived("m/s", "v_{ms}", "magnetosonic speed", lambda c: np.hypot(c["vg_va"], c["vg_vs"])),
    "vg_ma": Derived("1", "M_A", "Alfvén Mach number", lambda c: _norm(c["vg_v"]) / c["vg_va"]),
    "vg_mms": Derived("1", "M_{ms}", "magnetosonic Mach number", lambda c: _norm(c["vg_v"]) / c["vg_vms"]),
    "P/vg_rhom": Derived("kg/m^3", r"\rho_m", "mass density", lambda c: c["vg_rho"] * c.species.mass, combined=False),
    "P/vg_rhoq": Derived(
        "C/m^3", r"\rho_q", "charge density", lambda c: c["vg_rho"] * c.species.charge, combined=False),
    "P/vg_v_parallel": Derived(
        "m/s", r"V_\parallel", "bulk velocity along B", lambda c: (c["vg_v"] * _field_direction(c)).sum(axis=-1)),
    "P/vg_v_perpendicular": Derived(
        "m/s", r"V_\perp", "bulk speed across B", lambda c: _norm(np.cross(c["vg_v"], _field_direction(c)))),
    "P/vg_pdyn": Derived("Pa", "P_{dyn}", "dynamic pressure", lambda c: c["vg_rhom"] * _norm(c["vg_v"]) ** 2),
    "P/vg_pdynx": Derived(
        "Pa", "P_{dyn,x}", "dynamic pressure along x", lambda c: c["vg_rhom"] * c["vg_v"][..., 0] ** 2),
    "P/vg_pressure": Derived("Pa", "P", "scalar pressure", lambda c: c["vg_ptensor_diagonal"].mean(axis=-1)),
    "P/vg_p_parallel": Derived("Pa", r"P_\parallel", "pressure along B", _parallel_pressure),
    "P/vg_p_perpendicular": Derived("Pa", r"P_\perp", "pressure across B", _perpendicular_pressure),
    "P/vg_p_anisotropy": Derived(
        "1", r"P_\perp/P_\parallel", "pressure anisotropy", _ratio("vg_p_perpendicular", "vg_p_parallel")),
    "P/vg_temperature": Derived("K", "T", "scalar temperature", _temperature("vg_pressure")),
    "P/vg_t_parallel": Derived("K", r"T_\parallel", "temperature along B", _temperature("vg_p_parallel")),
    "P/vg_t_perpendicular": Derived("K", r"T_\perp", "temperature across B", _temperature("vg_p_perpendicular")),
    "P/vg_t_anisotropy": Derived(
        "1", r"T_\perp/T_\parallel", "temperature anisotropy", lambda c: c["vg_p_anisotropy"]),
    "P/vg_beta": Derived("1", r"\beta", "plasma beta", _ratio("vg_pressure", "vg_p_magnetic")),
    "P/vg_beta_parallel": Derived("1", r"\beta_\parallel", "beta along B", _ratio("vg_p_parallel", "vg_p_magnetic")),
    "P/vg_beta_perpendicular": Derived(
        "1", r"\beta_\perp", "beta across B", _ratio("vg_p_perpendicular", "vg_p_magnetic")),
    "P/vg_di": Derived("m", "d_i", "inertial length", _inertial_length),
    "P/vg_gyroperiod": Derived("s", r"2\pi/\Omega_c", "gyroperiod", _gyroperiod, combined=False),
    "P/vg_thermalvelocity": Derived(
        "m/s", "v_{th}", "mean thermal speed",
        lambda c: np.sqrt(8 * BOLTZMANN * c["vg_temperature"] / (np.pi * c.species.mass)), combined=False),
    "P/vg_larmor": Derived(
        "m", "r_L", "Larmor radius at the mean thermal speed",
        lambda c: c["vg_thermalvelocity"] * c["vg_gyroperiod"] / (2 * np.pi), combined=False),
}
# fmt: on
DERIVED |= {key.removeprefix("P/"): entry for key, entry in DERIVED.items() if key.startswith("P/") and entry.combined}
