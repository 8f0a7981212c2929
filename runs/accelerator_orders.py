"""The order of accuracy of the three reconstructions, with the accelerator alone.

A Maxwellian off the axis of an oblique B makes one gyration in 36 steps. The errors are the L1 distance from where it
began, over its mass, and the relative gain in pressure. It takes a few seconds.

    python runs/accelerator_orders.py
"""

from typing import Literal

import numpy as np

import vlasiator_py as vp

B = np.array([3e-9, 2e-9, 4e-9])
THERMAL_SPEED = 50e3


def gyration_errors(reconstruction: Literal["plm", "ppm", "pqm"], cells_per_thermal_speed: int) -> tuple[float, float]:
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
    distance = np.abs(difference).sum(dtype=float) / first.values.sum(dtype=float)
    return distance, last.pressure[:3].mean() / (1e6 * vp.BOLTZMANN * temperature) - 1


if __name__ == "__main__":
    found = {name: np.array([gyration_errors(name, cells) for cells in (2, 4, 8)]) for name in ("plm", "ppm", "pqm")}
    print("| Cells a thermal speed | 2 | 4 | 8 | Order, 2 to 4 | Order, 4 to 8 |\n|---|---|---|---|---|---|")
    for column, measure in enumerate(("L1 distance", "Heating")):
        for name, table in found.items():
            errors = table[:, column]
            orders = -np.diff(np.log2(np.abs(errors)))
            columns = [*(f"{error:.1e}" for error in errors), *(f"{order:.1f}" for order in orders)]
            print(f"| {measure}, {name.upper()} | {' | '.join(columns)} |")
