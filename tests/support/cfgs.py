"""A small cfg with an inflow, and ways to vary it."""

from pathlib import Path

import vlasiator_py as vp


def mesh(name, reach=1.2e6, blocks=12):
    parts = {"min": -reach, "max": reach, "length": blocks}
    return {f"{name}_vspace.v{axis}_{part}": value for axis in "xyz" for part, value in parts.items()}


CFG = """\
project = Flowthrough
ParticlePopulations = proton
propagate_field = yes

[gridbuilder]
x_length = 8
x_min = -4e6
x_max = 4e6
y_length = 1
y_min = -5e5
y_max = 5e5
z_length = 1
z_min = -5e5
z_max = 5e5
timestep_max = 2

[boundaries]
periodic_x = no
boundary = Maxwellian
boundary = Outflow

[maxwellian]
face = x-

[proton_maxwellian]
file_x- = wind.dat
dynamic = yes

[proton_outflow]
face = x+

[Flowthrough]
Bz = 5e-9

[proton_Flowthrough]
rho = 2e6
T = 1.5e6
VX0 = 1e5

[proton_sparse]
minValue = 1e-13

[proton_vspace]
""" + "".join(f"{key.partition('.')[2]} = {value}\n" for key, value in mesh("proton").items())
WIND = "0 2e6 1.5e6 1e5 0 0 0 0 0\n10 4e6 1.5e6 1e5 0 0 0 1e-9 0\n"
PERIODIC = {"boundaries.periodic_x": "yes", "boundaries.boundary": None, "maxwellian.face": None}
PERIODIC |= {"proton_outflow.face": None}
ALPHAS = mesh("alpha", 6e5) | {
    "ParticlePopulations": ["proton", "alpha"],
    "alpha_properties.mass": 4,
    "alpha_properties.charge": 2,
    "alpha_sparse.minValue": 1e-13,
}


def write(text=CFG, wind=WIND, folder="."):
    """Save a cfg and its inflow file, byte for byte, and return the cfg's path."""
    Path(folder).mkdir(exist_ok=True)
    for name, content in (("case.cfg", text), ("wind.dat", wind)):
        Path(folder, name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(folder, "case.cfg")


def read(changes=None, **files):
    return vp.read_case(write(**files), changes)


def line_of(start):
    return next(number for number, line in enumerate(CFG.splitlines(), 1) if line.startswith(start))


def set_up(project, **keys):
    """The overrides for another set-up in a periodic box. A key that starts with P_ is the protons'."""
    own = {
        f"proton_{project}.{name[2:]}" if name[:2] == "P_" else f"{project}.{name}": value
        for name, value in keys.items()
    }
    return PERIODIC | {"project": project} | own


def peaks(**keys):
    """The overrides for a MultiPeak with one peak and no noise."""
    one = {"P_n": 1, "P_rho": 2e6, "P_rhoPertAbsAmp": 0, "Bz": 5e-9}
    for axis in "xyz":
        one |= {f"P_T{axis}": 1.5e6, f"P_V{axis}": 0, f"mag{axis.upper()}PertAbsAmp": 0}
    return set_up("MultiPeak", **one | keys)
