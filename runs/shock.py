"""An oblique interplanetary shock in its de Hoffmann-Teller frame, against the Rankine-Hugoniot conditions.

The plasma, the meshes and the solvers' settings are those of Vlasiator's IPShock sample, on 64 cells of 400 km. Run it
with `python shock.py`, or under mpirun. `python shock.py CFG [section.key=value]...` takes that sample itself.
"""

import sys
from typing import NamedTuple

import numpy as np
from validation import Report, record

import vlasiator_py as vp

DENSITY, TEMPERATURE, SPEED, NORMAL_FIELD, TANGENTIAL_FIELD = 1e6, 5e5, -750e3, 7.47e-9, 4.31e-9
CELLS, WIDTH, RAMP = 64, 400e3, 1e6
DOWNSTREAM, SETTLED, END = slice(8, 24), 30, 50


class Flow(NamedTuple):
    """The plasma at some compression, with the upstream fluxes of mass and momentum, and V along B."""

    density: np.ndarray
    temperature: np.ndarray  # of ions and electrons together, which are equally hot upstream
    velocity: tuple[np.ndarray, ...]
    field: tuple[np.ndarray, ...]


def compressed(ratio: np.ndarray) -> Flow:
    """Every jump condition but that of energy."""
    ram = DENSITY * vp.PROTON_MASS * SPEED**2
    mach_squared = vp.MU_0 * ram / NORMAL_FIELD**2
    bz, vx = TANGENTIAL_FIELD * (mach_squared - 1) / (mach_squared / ratio - 1), SPEED / ratio
    heating = ram * (1 - 1 / ratio) + (TANGENTIAL_FIELD**2 - bz**2) / (2 * vp.MU_0)
    temperature = (2 * TEMPERATURE + heating / (DENSITY * vp.BOLTZMANN)) / ratio
    zero = 0 * ratio
    return Flow(DENSITY * ratio, temperature, (vx, zero, vx * bz / NORMAL_FIELD), (NORMAL_FIELD + zero, zero, bz))


def compression() -> np.ndarray:
    """The ratio that conserves energy too, for an adiabatic index of 5/3."""
    ratios = np.linspace(1, 4, 30001)
    flow = compressed(ratios)
    energy = np.square(flow.velocity).sum(axis=0) / 2 + 2.5 * vp.BOLTZMANN * flow.temperature / vp.PROTON_MASS
    return ratios[energy > energy[0]].max()


def shock() -> vp.Case:
    """The plasma comes in from +x, and starts with a smooth ramp at x = 0."""
    ratio = compression()
    upstream, downstream = compressed(np.array(1.0)), compressed(ratio)

    def ramp(x: np.ndarray, behind: np.ndarray, ahead: float) -> np.ndarray:
        part = np.clip(0.5 + x / RAMP, 0, 1)
        return behind + (ahead - behind) * part**3 * (10 - 15 * part + 6 * part**2)

    ions = vp.Maxwellian(
        lambda x, y, z: DENSITY * ramp(x, ratio, 1),
        lambda x, y, z: ramp(x, downstream.temperature - TEMPERATURE * ratio ** (2 / 3), TEMPERATURE),
        lambda x, y, z: compressed(ramp(x, ratio, 1)).velocity,
    )
    corner = WIDTH / 2 * np.array([CELLS, 1, 1])
    inflow = vp.InflowState(DENSITY, TEMPERATURE, [*map(float, upstream.velocity)], [*map(float, upstream.field)])
    return vp.Case(
        vp.SpatialGrid((CELLS, 1, 1), -corner, corner, periodic=(False, True, True)),
        [vp.Population(vp.Species("proton", vp.VelocityMesh(-8.04e6, 8.04e6, 67), threshold=1e-15), ions)],
        vp.HybridFields(
            perturbation=lambda x, y, z: compressed(ramp(x, ratio, 1)).field,
            electrons=vp.Electrons(TEMPERATURE, polytropic_index=5 / 3, density=DENSITY),
            density_floor=1e3,
            max_subcycles=50,
            cfl=(0.4, 0.45),
        ),
        boundaries={"x-": vp.Outflow("none"), "x+": vp.Inflow({"proton": inflow})},
        acceleration=vp.Acceleration(max_rotation=22, max_subcycles=2),
        end_time=END,
    )


if __name__ == "__main__":
    case = vp.read_case(sys.argv[1], sys.argv[2:]) if sys.argv[1:] else shock()
    simulation, expected = vp.Simulation(case, quiet=True), compressed(compression())
    times, rows = record(simulation, lambda: (simulation["proton/vg_rho"][:, 0, 0], simulation["fg_b"][:, 0, 0, 2]))
    densities, fields = rows[times >= SETTLED].swapaxes(0, 1)
    report, x = Report(simulation, panels=2), simulation.case.grid.centres(0) / 1e6
    panels = [
        ("density (1/cm³)", 1e-6 * densities, 1e-6 * expected.density),
        ("Bz (nT)", 1e9 * fields, 1e9 * expected.field[2]),
    ]
    for axes, (label, profiles, jump) in zip(report.axes, panels, strict=True):
        report.compare(f"downstream {label}", profiles[:, DOWNSTREAM].mean(), float(jump), 0.15)
        axes.fill_between(x, profiles.min(axis=0), profiles.max(axis=0), alpha=0.3, label="range")
        axes.plot(x, profiles.mean(axis=0), label=f"mean, {SETTLED} to {END} s")
        axes.axhline(float(jump), color="black", linestyle="--", label="Rankine-Hugoniot")
        axes.set(xlabel="x (1,000 km)", ylabel=label)
    least, most = np.percentile(densities.max(axis=1) / expected.density - 1, (0, 100))
    report.require(f"overshoot of the peak density: {least:.0%} to {most:.0%}, expected at least 10%", least >= 0.1)
    report.axes[0].legend(loc="center right")
    report.finish()
