"""The order of accuracy of the three reconstructions, with the accelerator alone.

A Maxwellian off the axis of an oblique B makes one gyration in 36 steps. The error is the L1 distance from where it
began, over its mass. It takes a few seconds.

    python runs/accelerator_orders.py
"""

from typing import Literal

import numpy as np

import vlasiator_py as vp

B = np.array([3e-9, 2e-9, 4e-9])
THERMAL_SPEED = 50e3


def gyration_error(reconstruction: Literal["plm", "ppm", "pqm"], cells_per_thermal_speed: int) -> float:
    mesh = vp.VelocityMesh(-20 * THERMAL_SPEED, 20 * THERMAL_SPEED, 10 * cells_per_thermal_speed)
    proton = vp.Species("proton", mesh, threshold=1e-17)
    accelerator = vp.Accelerator(proton, vp.Acceleration(reconstruction=reconstruction, wall_margin=0))
    temperature = proton.mass * THERMAL_SPEED**2 / vp.BOLTZMANN
    first = accelerator.sample(vp.Maxwellian(1e6, temperature, velocity=(2 * THERMAL_SPEED, -THERMAL_SPEED, 0)))
    period = 2 * np.pi * proton.mass / (proton.charge * float(np.linalg.norm(B)))
    last = accelerator.advance(first.block_ids, first.values, period / 36, magnetic=B, steps=36)

    difference = np.zeros((np.prod(mesh.blocks), 4, 4, 4), np.float32)
    difference[first.block_ids] = first.values
    difference[last.block_ids] -= last.values
    return float(np.abs(difference).sum(dtype=float) / first.values.sum(dtype=float))


if __name__ == "__main__":
    print("| Cells a thermal speed | 2 | 4 | 8 | Order, 2 to 4 | Order, 4 to 8 |\n|---|---|---|---|---|---|")
    for name in ("plm", "ppm", "pqm"):
        errors = np.array([gyration_error(name, cells) for cells in (2, 4, 8)])
        columns = [*(f"{error:.1e}" for error in errors), *(f"{order:.1f}" for order in -np.diff(np.log2(errors)))]
        print(f"| {name.upper()} | {' | '.join(columns)} |")
