"""Vlasiator's named set-ups, as Maxwellians and fields that are functions of position.

Vlasiator evaluates all of a cell's face fields at one point, its centre or its lower corner; `_per_cell` does the same.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from vlasiator_py.cases.cfg import POPULATIONS, Cfg
from vlasiator_py.cases.noise import cell_of, noise
from vlasiator_py.core.arrays import Array
from vlasiator_py.core.constants import BOLTZMANN, MU_0
from vlasiator_py.mesh.grid import SpatialGrid
from vlasiator_py.mesh.population import Maxwellian
from vlasiator_py.mesh.profiles import Profile
from vlasiator_py.mesh.species import Species

Function = Callable[[Array, Array, Array], Any]
CORNER, CENTRE = 0.0, 0.5


class Start(NamedTuple):
    """What a set-up gives: the peaks of each species, and the two parts of B."""

    peaks: Sequence[Sequence[Maxwellian]]
    background: Profile = 0.0
    perturbation: Profile = 0.0


def _per_cell(grid: SpatialGrid, point: float, function: Function) -> Function:
    return lambda x, y, z: function(*np.moveaxis(grid.lower + (cell_of(grid, x, y, z) + point) * grid.spacing, -1, 0))


def _noise(cfg: Cfg, grid: SpatialGrid, channel: int) -> Function:
    return noise(grid, seed=cfg["Project_common.seed"], channel=channel, generator=cfg["noise.generator"])


def _noisy_vector(cfg: Cfg, grid: SpatialGrid, mean: Any, amplitudes: Any, first_channel: int) -> Any:
    if not any(amplitudes):
        return mean
    fields = [_noise(cfg, grid, first_channel + axis) for axis in range(3)]
    return lambda x, y, z: tuple(mean[axis] + amplitudes[axis] * fields[axis](x, y, z) for axis in range(3))


def _field_noise(cfg: Cfg, grid: SpatialGrid) -> Any:
    """Vlasiator draws B from the same numbers as the plasma; white noise has channels of its own."""
    amplitudes = cfg.vector(cfg["project"] + ".mag{}PertAbsAmp", "XYZ")
    return _noisy_vector(cfg, grid, (0.0, 0.0, 0.0), amplitudes, 4 * (cfg["noise.generator"] == "white"))


def _noisy_density(cfg: Cfg, grid: SpatialGrid, mean: float, amplitude: float, key: str) -> Any:
    cfg.require(abs(amplitude) / 2 <= mean, key, f"makes the density negative: {mean:g} ± {abs(amplitude) / 2:g}")
    field = _noise(cfg, grid, 0)
    return (lambda x, y, z: mean + amplitude * field(x, y, z)) if amplitude else mean


def _noisy_peak(cfg: Cfg, grid: SpatialGrid, own: str, temperature: Any, drift: Any) -> Maxwellian:
    mean, key = cfg[f"{own}.rho"], f"{own}.densityPertRelAmp"
    velocity = _noisy_vector(cfg, grid, drift, [cfg[f"{own}.velocityPertAbsAmp"]] * 3, 1)
    return Maxwellian(_noisy_density(cfg, grid, mean, mean * cfg[key], key), temperature, velocity)


def _wavenumber(cfg: Cfg) -> float:
    """For the set-ups whose ripple has the keys amp and lambda."""
    name = cfg["project"]
    cfg.require(cfg[f"{name}.lambda"] or not cfg[f"{name}.amp"], f"{name}.lambda", f"must not be 0 with {name}.amp")
    return 2 * math.pi / (cfg[f"{name}.lambda"] or math.inf)


def _require_one(cfg: Cfg) -> None:
    cfg.require(len(cfg.populations) == 1, POPULATIONS, f"lists several, but the set-up {cfg['project']} takes one")


def multi_peak(cfg: Cfg, grid: SpatialGrid, species: Sequence[Species]) -> Start:
    """Maxwellian peaks in a uniform field, with a wave and noise in B."""
    wavelength, random = cfg["MultiPeak.lambda"], _field_noise(cfg, grid)
    amplitudes = cfg.vector("MultiPeak.dB{}") if wavelength else (0.0, 0.0, 0.0)

    def wave(x: Array, y: Array, z: Array) -> Any:
        phase = 2 * np.pi * x / wavelength
        parts = zip(amplitudes, (np.cos, np.sin, np.cos), random(x, y, z) if callable(random) else random, strict=True)
        return tuple(amplitude * shape(phase) + added for amplitude, shape, added in parts)

    peaks = [_listed_peaks(cfg, grid, f"{one.name}_MultiPeak") for one in species]
    return Start(peaks, cfg.vector("MultiPeak.B{}"), _per_cell(grid, CORNER, wave) if any(amplitudes) else random)


def _listed_peaks(cfg: Cfg, grid: SpatialGrid, own: str) -> list[Maxwellian]:
    keys = [f"{own}.{name}" for name in ("rho", "rhoPertAbsAmp", "Tx", "Ty", "Tz", "Vx", "Vy", "Vz")]
    count = cfg[f"{own}.n"]
    for key in keys:
        complaint = f"has {len(cfg[key])} values, but {own}.n is {count}; it needs one line for each peak"
        cfg.require(len(cfg[key]) == count, key, complaint)
    peaks = []
    for mean, amplitude, *rest in zip(*(cfg[key] for key in keys), strict=True):
        density = _noisy_density(cfg, grid, mean, amplitude, keys[1])
        if cfg["MultiPeak.densityModel"] == "testcase":
            density = _with_dense_square(density)
        peaks.append(Maxwellian(density, tuple(rest[:3]), tuple(rest[3:])))
    return peaks


def _with_dense_square(density: Any) -> Function:
    def raised(x: Array, y: Array, z: Array) -> Array:
        inside = np.maximum(abs(x - 5e5), abs(y - 5e5)) <= 1.1e5
        return np.where(inside, 1.5, 1.0) * (density(x, y, z) if callable(density) else density)

    return raised


_BUMPS: dict[str, Callable[[Array], Any]] = {
    "Square": lambda distance: 1.0,
    "Triangle": lambda distance: 1 - distance,
    "Sinewave": lambda distance: np.cos(np.pi * distance / 2) ** 2,
}


def flowthrough(cfg: Cfg, grid: SpatialGrid, species: Sequence[Species]) -> Start:
    """One drifting Maxwellian, uniform or with a bump at the origin."""
    model, radius = cfg["Flowthrough.densityModel"], cfg["Flowthrough.densityWidth"] / 2

    def peak(one: Species) -> Maxwellian:
        own = f"{one.name}_Flowthrough"
        temperature, velocity = cfg[f"{own}.T"], cfg.vector(own + ".V{}0", "XYZ")
        share = _share_on_mesh(one, temperature, velocity) if cfg["Flowthrough.rescaleDensity"] else 1.0
        cfg.require(share > 1e-30, "Flowthrough.rescaleDensity", f"cannot help: the mesh of {one.name} misses its peak")
        top, base = cfg[f"{own}.rho"] / share, cfg[f"{own}.rhoBase"] / share

        def density(x: Array, y: Array, z: Array) -> Array:
            if model == "SheetMaxwellian":
                return 4 * top * (np.sqrt(x**2 + y**2 + z**2) <= radius)
            return 4 * (base + (top - base) * np.where(abs(x) < radius, _BUMPS[model](abs(x) / radius), 0))

        return Maxwellian(top if model == "Maxwellian" else density, temperature, velocity)

    return Start([[] if cfg["Flowthrough.emptyBox"] else [peak(one)] for one in species], cfg.vector("Flowthrough.B{}"))


def _share_on_mesh(species: Species, temperature: float, velocity: Sequence[float]) -> float:
    """The sum of a Maxwellian of unit density over the centres of the velocity cells."""
    variance, mesh = BOLTZMANN * temperature / species.mass, species.mesh
    sums = [np.exp(-((mesh.centres(axis) - velocity[axis]) ** 2) / (2 * variance)).sum() for axis in range(3)]
    return float(math.prod(sums) * mesh.cell_volume / (2 * np.pi * variance) ** 1.5)


def alfven(cfg: Cfg, grid: SpatialGrid, species: Sequence[Species]) -> Start:
    """A circularly polarised wave along a guide field in the x-y plane; the guide field never points toward -x."""
    strength, (along_x, along_y) = cfg["Alfven.B0"], cfg.vector("Alfven.B{}_guiding", "xy")
    cfg.require(along_x or along_y, "Alfven.Bx_guiding", "and Alfven.By_guiding must not both be 0")
    cosine, sine = np.array([along_x, along_y]) / math.copysign(math.hypot(along_x, along_y), along_x)

    def wave(guide: float, amplitude: float) -> Function:
        def vector(x: Array, y: Array, z: Array) -> Any:
            phase = 2 * np.pi * (x * cosine + y * sine) / cfg["Alfven.Wavelength"]
            across = amplitude * np.sin(phase)
            return guide * cosine - across * sine, guide * sine + across * cosine, amplitude * np.cos(phase)

        return vector

    def peak(one: Species) -> Maxwellian:
        density, temperature, amplitude = cfg.vector(one.name + "_Alfven.{}", ("rho", "Temperature", "A_vel"))
        return Maxwellian(density, temperature, wave(0, -amplitude * strength / math.sqrt(MU_0 * density * one.mass)))

    field = _per_cell(grid, CENTRE, wave(strength, strength * cfg["Alfven.A_mag"]))
    return Start([[peak(one)] for one in species], perturbation=field)


def dispersion(cfg: Cfg, grid: SpatialGrid, species: Sequence[Species]) -> Start:
    """Noise in a uniform, drifting plasma."""
    strength, around, up = cfg.vector("Dispersion.{}", ("B0", "angleXY", "angleXZ"))
    level = strength * math.cos(up)
    sections = [f"{one.name}_Dispersion" for one in species]
    peaks = [
        [_noisy_peak(cfg, grid, own, cfg[f"{own}.Temperature"], cfg.vector(own + ".V{}0", "XYZ"))] for own in sections
    ]
    background = (level * math.cos(around), level * math.sin(around), strength * math.sin(up))
    return Start(peaks, background, _field_noise(cfg, grid))


def fluctuations(cfg: Cfg, grid: SpatialGrid, species: Sequence[Species]) -> Start:
    """Noise in an anisotropic plasma at rest."""
    sections = [f"{one.name}_Fluctuations" for one in species]
    peaks = [[_noisy_peak(cfg, grid, own, cfg.vector(own + ".Temperature{}", "XYZ"), (0.0,) * 3)] for own in sections]
    return Start(peaks, cfg.vector("Fluctuations.B{}0", "XYZ"), _field_noise(cfg, grid))


def firehose(cfg: Cfg, grid: SpatialGrid, species: Sequence[Species]) -> Start:
    """One anisotropic peak with a ripple in its velocity."""
    amplitude, wavenumber = cfg["Firehose.amp"], _wavenumber(cfg)

    def peak(own: str) -> Maxwellian:
        drift = cfg.vector(own + ".V{}1")

        def rippled(x: Array, y: Array, z: Array) -> Any:
            return tuple(part * (1 + amplitude * np.cos(wavenumber * x)) for part in drift)

        return Maxwellian(cfg[f"{own}.rho1"], cfg.vector(own + ".T{}1"), rippled if amplitude else drift)

    return Start([[peak(f"{one.name}_Firehose")] for one in species], cfg.vector("Firehose.B{}"))


def harris(cfg: Cfg, grid: SpatialGrid, species: Sequence[Species]) -> Start:
    """A current sheet across x."""
    width, (far_x, far_y, far_z) = cfg["Harris.Scale_size"], cfg.vector("Harris.B{}0", "XYZ")

    def peak(own: str) -> Maxwellian:
        return Maxwellian(
            lambda x, y, z: cfg[f"{own}.rho"] * (6 - 5 * np.tanh(x / width) ** 2), cfg[f"{own}.Temperature"]
        )

    def field(x: Array, y: Array, z: Array) -> Any:
        return far_x * np.tanh(y / width), far_y * np.tanh(z / width), far_z * np.tanh(x / width)

    return Start([[peak(f"{one.name}_Harris")] for one in species], perturbation=field)


def kelvin_helmholtz(cfg: Cfg, grid: SpatialGrid, species: Sequence[Species]) -> Start:
    """One shear layer or two, at constant total pressure, with ripples in Vx."""
    _require_one(cfg)
    offset, width = cfg["KHB.offset"], cfg["KHB.transitionWidth"] or 1e-9 * grid.spacing[0]
    wavenumbers = _wavenumber(cfg) * np.arange(1, cfg["KHB.harmonics"] + 2)
    draws = np.array([0.5 - _noise(cfg, grid, n)(*np.array(grid.lower)) for n in range(len(wavenumbers))])
    phases = 2 * np.pi * draws * cfg["KHB.randomPhase"]
    for state in "12":
        magnetic = sum(part**2 for part in cfg.vector("KHB.B{}" + state)) / (2 * MU_0)
        complaint = f"must exceed the magnetic pressure of state {state}, {magnetic:g} Pa, for a positive temperature"
        cfg.require(cfg["KHB.P"] > magnetic, "KHB.P", complaint)

    def blend(name: str, x: Array) -> Array:
        step = np.tanh((x + offset) / width) - (np.tanh((x - offset) / width) + 1 if offset else 0)
        return cfg[f"KHB.{name}1"] + (cfg[f"KHB.{name}2"] - cfg[f"KHB.{name}1"]) * (1 + step) / 2

    def field(x: Array, y: Array, z: Array) -> Any:
        return blend("Bx", x), blend("By", x), blend("Bz", x)

    def temperature(x: Array, y: Array, z: Array) -> Array:
        return (cfg["KHB.P"] - sum(part**2 for part in field(x, y, z)) / (2 * MU_0)) / (blend("rho", x) * BOLTZMANN)

    def velocity(x: Array, y: Array, z: Array) -> Any:
        envelope = sum(np.exp(-(((x - layer) / width) ** 2)) for layer in {-offset, offset})
        ripples = sum(np.sin(k * y + phase) for k, phase in zip(wavenumbers, phases, strict=True))
        return blend("Vx", x) + cfg["KHB.amp"] * envelope * ripples, blend("Vy", x), blend("Vz", x)

    peak = Maxwellian(lambda x, y, z: blend("rho", x), temperature, velocity)
    return Start([[peak]], perturbation=_per_cell(grid, CENTRE, field))


def interplanetary_shock(cfg: Cfg, grid: SpatialGrid, species: Sequence[Species]) -> Start:
    """A ramp in density and temperature, across which V and B obey the jump conditions of ideal MHD."""
    normal, *tangential = cfg.vector("IPShock.B{}0u", "XYZ")

    def ramp(one: Species, name: str, x: Array) -> Array:
        up, down = cfg.vector(f"{one.name}_IPShock.{name}{{}}", "ud")
        s = np.clip(0.5 + x / cfg["IPShock.Width"], 0, 1)
        return down + (up - down) * s**3 * (10 - 15 * s + 6 * s**2)

    def amplification(group: Sequence[Species], x: Array) -> Array:
        """The tangential field over its upstream value, if these species alone carried the momentum."""
        masses = [one.mass * cfg[f"{one.name}_IPShock.rhou"] for one in group]
        flux = sum(mass * cfg[f"{one.name}_IPShock.VX0u"] for mass, one in zip(masses, group, strict=True))
        cfg.require(flux, f"{group[0].name}_IPShock.VX0u", "must not be 0: plasma flows through a shock")
        local = sum(one.mass * ramp(one, "rho", x) for one in group)
        return abs((MU_0 * flux**2 / sum(masses) - normal**2) / (MU_0 * flux**2 / local - normal**2))

    def peak(one: Species) -> Maxwellian:
        density, (speed, *slip) = cfg[f"{one.name}_IPShock.rhou"], cfg.vector(one.name + "_IPShock.V{}0u", "XYZ")

        def velocity(x: Array, y: Array, z: Array) -> Any:
            inward, gain = speed * density / ramp(one, "rho", x), amplification([one], x)
            if normal and any(slip):
                size = abs(inward * gain * math.hypot(*tangential) / normal)
                return inward, *(size * part / math.hypot(*slip) for part in slip)
            kick = normal * (gain - 1) / (MU_0 * one.mass * density * speed)
            return inward, *(part + kick * field for part, field in zip(slip, tangential, strict=True))

        return Maxwellian(lambda x, y, z: ramp(one, "rho", x), lambda x, y, z: ramp(one, "Temperature", x), velocity)

    field = _per_cell(
        grid, CORNER, lambda x, y, z: (normal, *(part * amplification(species, x) for part in tangential))
    )
    return Start([[peak(one)] for one in species], perturbation=field)


def field_propagation(cfg: Cfg, grid: SpatialGrid, species: Sequence[Species]) -> Start:
    """A square patch of B along one axis, or along each, in a flow across it."""
    _require_one(cfg)
    direction, speed, angle = cfg["test_fp.Bdirection"], cfg["test_fp.V0"], cfg["test_fp.angle"] * math.pi / 4
    cfg.require(direction < 3 or not cfg["test_fp.shear"], "test_fp.shear", "must be off with test_fp.Bdirection = 3")
    cosine, sine = math.cos(angle), math.sin(angle)

    def velocity(*point: Array) -> Any:
        if direction == 3:
            return speed / math.sqrt(3)
        plane: list[Any] = [cosine, sine]
        if cfg["test_fp.shear"]:
            across = cosine * point[(direction + 2) % 3] - sine * point[(direction + 1) % 3]
            ripple = 0.2 * np.sin(np.pi * across / math.sqrt(2))
            plane = [np.sign(part) * (abs(part) >= 1e-5) + part * ripple for part in plane]
        return tuple(speed * [0.0, *plane][(axis - direction) % 3] for axis in range(3))

    def field(*point: Array) -> Any:
        near = [abs(point[axis]) <= 3.5 * grid.spacing[axis] for axis in range(3)]
        patches = [np.where(near[axis - 1] & near[axis - 2], 1.0, 0.1) for axis in range(3)]
        return tuple(cfg["test_fp.B0"] * patches[axis] * (direction in (axis, 3)) for axis in range(3))

    peak = Maxwellian(cfg["test_fp.rho"], cfg["test_fp.Temperature"], velocity)
    return Start([[peak]], perturbation=_per_cell(grid, CENTRE, field))


SETUPS = {
    "MultiPeak": multi_peak,
    "Flowthrough": flowthrough,
    "Alfven": alfven,
    "Dispersion": dispersion,
    "Fluctuations": fluctuations,
    "Firehose": firehose,
    "Harris": harris,
    "KHB": kelvin_helmholtz,
    "IPShock": interplanetary_shock,
    "test_fp": field_propagation,
}
