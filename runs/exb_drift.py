"""The E×B drift of protons, alphas and antiprotons that start at rest, against the exact orbit.

With B along z and E along y, the bulk velocity is ux = (E/B) (1 − cos Ωt), uy = (E/B) sin Ωt, where Ω = qB/m.
It takes a few seconds.

    mpirun -n 2 python runs/exb_drift.py [OUT.zarr]
"""

import sys

import numpy as np

import vlasiator_py as vp

B, E = 5e-9, 5e-4
LIMIT = 0.005

mesh = vp.VelocityMesh(lower=-512e3, upper=512e3, blocks=32)
proton = vp.Species("proton", mesh)
alpha = vp.Species("alpha", mesh, mass=4 * vp.PROTON_MASS, charge=2 * vp.ELEMENTARY_CHARGE)
antiproton = vp.Species("antiproton", mesh, charge=-vp.ELEMENTARY_CHARGE)
thermal_speed = 3 * mesh.spacing[0]
proton_period = 2 * np.pi * proton.mass / (proton.charge * B)

case = vp.Case(
    vp.SpatialGrid((2, 1, 1), lower=0, upper=1e6),
    [
        vp.Population(species, vp.Maxwellian(density=1e6, temperature=species.mass * thermal_speed**2 / vp.BOLTZMANN))
        for species in (proton, alpha, antiproton)
    ],
    vp.PrescribedFields(electric=(0, E, 0), magnetic=(0, 0, B)),
    translation=False,
    dt=proton_period / 400,
    end_step=800,
    streams=[vp.Stream("bulk", vp.Every(steps=20), f_stride=1)],
)
errors = dict.fromkeys((proton, alpha, antiproton), 0.0)


def compare(simulation: vp.Simulation) -> None:
    for species in errors:
        angle = species.charge * B / species.mass * simulation.time
        exact = E / B * np.array([1 - np.cos(angle), np.sin(angle), 0])
        errors[species] = max(errors[species], np.abs(simulation[f"{species.name}/vg_v"] - exact).max() / (E / B))


simulation = vp.Simulation(case)
simulation.add_callback(compare, vp.Every(steps=10))
simulation.run(*sys.argv[1:2])
for species, error in errors.items():
    simulation.print(f"{species.name}: largest error {error:.2e} of the drift (limit {LIMIT})")
sys.exit(int(max(errors.values()) > LIMIT))
