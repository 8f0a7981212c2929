"""Ten gyrations of two proton beams in an oblique magnetic field, after which f should be what it was.

The hybrid force turns f about its bulk velocity. A step is a tenth of a gyration, in four subcycles.
It takes a few seconds.

    mpirun -n 2 python runs/two_beams.py [OUT.zarr]
"""

import sys

import numpy as np

import vlasiator_py as vp

B = np.array([3.3e-9, 2.2e-9, 3.0e-9])
LIMIT = 0.05

proton = vp.Species("proton", vp.VelocityMesh(lower=-1.2e6, upper=1.2e6, blocks=30))
beams = [
    vp.Maxwellian(density=1e6, temperature=7e5, velocity=(-120e3, 60e3, 0)),
    vp.Maxwellian(density=2e5, temperature=5e5, velocity=(400e3, -200e3, 150e3)),
]
period = 2 * np.pi * proton.mass / (proton.charge * np.linalg.norm(B))
case = vp.Case(
    vp.SpatialGrid((2, 1, 1), lower=0, upper=1e6),
    [vp.Population(proton, beams)],
    vp.HybridFields(background=B, evolve=False),
    translation=False,
    acceleration=vp.Acceleration(max_rotation=10),
    dt=period / 10,
    end_step=100,
    streams=[vp.Stream("bulk", vp.Every(steps=10), f_stride=1)],
)

simulation = vp.Simulation(case)
first = simulation.vdf("proton", (0, 0, 0))
simulation.run(*sys.argv[1:2])
last = simulation.vdf("proton", (0, 0, 0))

blocks = np.union1d(first.block_ids, last.block_ids)
difference = np.zeros((len(blocks), 4, 4, 4))
difference[np.searchsorted(blocks, first.block_ids)] = first.values
difference[np.searchsorted(blocks, last.block_ids)] -= last.values
distance = np.abs(difference).sum() / first.values.sum(dtype=float)
simulation.print(f"L1 distance from the first f: {distance:.2e} of the mass (limit {LIMIT})")
sys.exit(int(distance > LIMIT))
