"""A density ripple that streams freely, and so decays as exp(−(k v_th t)² / 2), at several resolutions.

The error is the largest difference from the exact density up to k v_th t = 3, over the ripple's first amplitude.
It takes a few seconds.

    mpirun -n 2 python runs/free_streaming.py
"""

import sys

import numpy as np

import vlasiator_py as vp

LENGTH, THERMAL_SPEED, AMPLITUDE = 1e7, 1e5, 0.1
K = 2 * np.pi / LENGTH
LIMIT = 0.01


def ripple_error(cells: int) -> tuple[float, vp.Simulation]:
    proton = vp.Species("proton", vp.VelocityMesh(-6 * THERMAL_SPEED, 6 * THERMAL_SPEED, (8, 3, 3)), threshold=1e-19)
    ripple = vp.Maxwellian(
        density=lambda x, y, z: 1e6 * (1 + AMPLITUDE * np.cos(K * x)),
        temperature=proton.mass * THERMAL_SPEED**2 / vp.BOLTZMANN,
    )
    grid = vp.SpatialGrid((cells, 1, 1), 0, LENGTH)
    dt = 0.9 * grid.spacing[0] / (6 * THERMAL_SPEED)
    simulation = vp.Simulation(vp.Case(grid, [vp.Population(proton, ripple)], dt=dt, acceleration=None))
    mean, worst = simulation["proton/vg_rho"].mean(), 0.0
    while K * THERMAL_SPEED * simulation.time < 3:
        simulation.advance()
        decay = np.exp(-((K * THERMAL_SPEED * simulation.time) ** 2) / 2)
        found = (simulation["proton/vg_rho"].ravel() / mean - 1) / AMPLITUDE
        worst = max(worst, np.abs(found - decay * np.cos(K * grid.centres(0))).max())
    return worst, simulation


if __name__ == "__main__":
    errors = []
    for cells in (8, 16, 32, 64, 128):
        error, simulation = ripple_error(cells)
        errors.append(error)
        order = f", order {np.log2(errors[-2] / error):.1f}" if len(errors) > 1 else ""
        simulation.print(f"{cells:4} cells a wavelength: error {error:.1e}{order}")
    sys.exit(int(max(errors[2:]) > LIMIT))
