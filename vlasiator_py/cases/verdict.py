"""The refusals and warnings that follow from a survey. The run repeats the refusals on the real f, with no margin."""

import math
from collections.abc import Iterator

import numpy as np

from vlasiator_py.cases.cfg import Cfg
from vlasiator_py.cases.survey import SpeciesSurvey, Survey, relative_divergence, resolved_spacing
from vlasiator_py.core.arrays import Array
from vlasiator_py.core.constants import MU_0
from vlasiator_py.fields.settings import HybridFields
from vlasiator_py.mesh.boundaries import Inflow
from vlasiator_py.mesh.vectors import AXES
from vlasiator_py.simulation.case import Case, DynamicStep
from vlasiator_py.simulation.estimate import DENSITY, THERMAL_SPEED
from vlasiator_py.simulation.time_control import bands, limiting_solver, next_dt

FIELD_MARGIN = 1.05
"""The survey knows the field solver's limit no better than this, unless B is uniform."""
MOMENT_TOLERANCE = 0.05
DIVERGENCE_TOLERANCE = 0.01
LIGHT_SPEED = 299_792_458.0
VACUUM = 1e-4
"""A density under this part of the highest counts as a vacuum."""


def refuse_hopeless(cfg: Cfg, case: Case, survey: Survey) -> None:
    """Raise an InputError for a case that the run is sure to refuse."""
    if survey.complete:
        _require_plasma(cfg, survey)
    if isinstance(case.dt, DynamicStep):
        complaint = "is on, but no solver limits dt here; turn it off and give gridbuilder.dt"
        known = survey.complete and not case.boundaries
        cfg.require(not known or first_dt(case, survey), "dynamic_timestep", complaint)
        return
    for largest, margin, cause in _fixed_limits(case, survey):
        if case.dt > largest * margin:
            digit = 10.0 ** (math.floor(math.log10(largest)) - 3)
            advice = f"The largest allowed is {math.floor(largest / digit) * digit:.4g} s; or set dynamic_timestep = 1"
            cfg.require(False, "gridbuilder.dt", f"= {case.dt:g} s is too long: {cause}. {advice}")


def first_dt(case: Case, survey: Survey) -> float:
    """The dt with which the run starts."""
    return next_dt(case, survey.limits, case.dt.first if isinstance(case.dt, DynamicStep) else case.dt)


def _fixed_limits(case: Case, survey: Survey) -> list[tuple[float, float, str]]:
    """Each bound on a fixed dt, the tightest first, with the factor by which it may be off, and its cause."""
    limits = [
        (spacing / speed, 1 + 1e-9, f"{one.species.name} would cross more than one cell along {axis}")
        for one in survey.species
        for axis, speed, spacing, count in zip(
            AXES, one.significant_speed, case.grid.spacing, case.grid.shape, strict=True
        )
        if case.translation and count > 1 and speed
    ]
    if isinstance(case.fields, HybridFields):
        cause = (
            f"the field solver would need more than fieldsolver.maxSubcycles = {case.fields.max_subcycles} subcycles"
        )
        margin = FIELD_MARGIN if callable(case.fields.perturbation) else 1.001
        limits.append((bands(case, survey.limits)["fields"][1], margin, cause))
    return sorted(limits)


def _require_plasma(cfg: Cfg, survey: Survey) -> None:
    setup, first = cfg["project"], cfg.populations[0]
    keys = {"MultiPeak": f"{first}_MultiPeak.rho", "Firehose": f"{first}_Firehose.rho1", "test_fp": "test_fp.rho"}
    key = "Flowthrough.emptyBox" if setup == "Flowthrough" and cfg["Flowthrough.emptyBox"] else keys.get(setup)
    complaint = "leaves no plasma in the box, and there is no inflow of any"
    cfg.require(any(len(one.peaks) for one in survey.species), key or f"{first}_{setup}.rho", complaint)
    for one in survey.species:
        species, highest = one.species, one.highest.max(initial=0)
        cfg.require(
            not len(one.peaks) or one.highest.sum(axis=1).max() >= species.threshold,
            f"{species.name}_sparse.minValue",
            f"= {species.threshold:g} is above the peak of every initial and inflow f of {species.name} on its mesh "
            f"({highest:.3g}): lower it, or check that [{species.name}_vspace] covers the distribution and resolves it",
        )


def cells_per_thermal_speed(one: SpeciesSurvey) -> Array:
    """[peak, axis], with the thermal speed sqrt(kT/m)."""
    return one.peaks[:, THERMAL_SPEED] / one.species.mesh.spacing


def wall_distance(one: SpeciesSurvey) -> Array:
    """[axis]: the fewest blocks between those that are stored and an edge of the mesh."""
    return np.min([given.wall_distance for _, given in one.examples], axis=0)


def remarks(cfg: Cfg, case: Case, survey: Survey) -> list[str]:
    """The lines that `run` and `check` both print."""
    return [f"note: {note}" for note in cfg.notes] + [f"warning: {warning}" for warning in _warnings(case, survey)]


def _warnings(case: Case, survey: Survey) -> Iterator[str]:
    """What is likely to spoil the result, or to stop the run at once."""
    for one in survey.species:
        yield from _species_warnings(case, one)
    fields, spacing = case.fields, resolved_spacing(case.grid).min(initial=np.inf)
    if isinstance(fields, HybridFields):
        length = survey.inertial_lengths.max(initial=0)
        if fields.evolve and not fields.hall_order and spacing < length:
            yield (
                f"the Hall term is off, but dx = {spacing:.3g} m is under the ion inertial length, {length:.3g} m, "
                "where it matters: set fieldsolver.ohmHallTerm = 2"
            )
        densest = max(one.peaks[:, DENSITY].max(initial=0) for one in survey.species)
        if fields.evolve and fields.hall_order and max(survey.least_density, fields.density_floor) < VACUUM * densest:
            yield (
                f"part of the box is nearly empty, and with the Hall term the field solver's step is in proportion to "
                f"the density there: raise hallMinimumRho from {fields.density_floor:g} to about {densest / 100:.0e}"
            )
        if not fields.diffusive:
            yield "fieldsolver.diffusiveEterms is off: nothing damps the shortest waves, which may then grow"
        if fields.evolve and (relative := relative_divergence(case, survey)) > DIVERGENCE_TOLERANCE:
            yield (
                f"the initial div B reaches {relative:.2g} of B/dx, and the solver keeps it. Noise in B does that, "
                "and some set-ups have it unless magXPertAbsAmp and its like are set to 0"
            )
    for face, boundary in case.boundaries.items():
        if isinstance(boundary, Inflow) and (speed := _alfven_speed(case, boundary)) > LIGHT_SPEED:
            yield (
                f"the inflow at {face} has an Alfvén speed of {speed:.3g} m/s, above that of light; "
                "its file must give B in T and the density in 1/m³"
            )
    if isinstance(case.dt, DynamicStep) and 0 < (dt := first_dt(case, survey)) < case.dt.floor:
        solver = limiting_solver(case, survey.limits)[0]
        yield f"the {solver} limit gives dt = {dt:.3g} s, under bailout.min_dt = {case.dt.floor:g} s: the run will stop"


def _alfven_speed(case: Case, inflow: Inflow) -> float:
    """In the inflow's strongest B, at its highest densities; 0 for a vacuum."""
    masses = {population.species.name: population.species.mass for population in case.populations}
    density = sum(masses[name] * max(state.density for state in inflow.history(name)) for name in inflow.states)
    field = max(math.hypot(*state.magnetic_field) for state in inflow.history(next(iter(inflow.states))))
    return field / math.sqrt(MU_0 * density) if density else 0.0


def _species_warnings(case: Case, one: SpeciesSurvey) -> Iterator[str]:
    name = one.species.name
    if not one.examples:
        cause = f"its f stays under {name}_sparse.minValue" if len(one.peaks) else "it has no density and no inflow"
        yield f"the population {name} is empty: {cause}"
        return
    resolution = cells_per_thermal_speed(one).min(axis=0)
    if (least := resolution.min()) < 2:
        axis, mesh = int(resolution.argmin()), one.species.mesh
        dv, needed = mesh.spacing[axis], math.ceil(mesh.blocks[axis] * 2 / least)
        yield (
            f"{name}: dv = {dv:.3g} m/s exceeds half of the thermal speed, which is {least * dv:.3g} m/s, so f will "
            f"heat and blur; {name}_vspace.v{AXES[axis]}_length = {needed:.6g} would resolve it"
        )
    asked, given = max(one.examples, key=lambda pair: float(pair[0].density))
    if abs((share := given.moments.density / asked.density) - 1) > MOMENT_TOLERANCE:
        yield (
            f"{name}: the mesh gives {share:.3g} times the density that was asked for; "
            f"check [{name}_vspace] and {name}_sparse.minValue"
        )
    peaks = [f"its peak {n}" for n in range(1, len(one.missing))] if len(one.missing) > 2 else ["its initial plasma"]
    for part, share in zip([*peaks, "its inflow"], one.missing, strict=True):
        if share > MOMENT_TOLERANCE:
            yield (
                f"{name}: {share:.0%} of {part} has no f that reaches {name}_sparse.minValue within [{name}_vspace]; "
                "check its density (1/m³), temperature (K) and velocity (m/s)"
            )
    distance = wall_distance(one)
    margin, key = case.acceleration.wall_margin if case.acceleration else 0, "bailout.velocity_space_wall_block_margin"
    if margin and one.species.threshold <= 0:
        yield f"{name}: with no threshold f fills its mesh, so the run is likely to stop at once; set {key} = 0"
    elif margin and distance.min() <= margin:  # a sweep's shear reaches one block past those that are stored
        edge = f"v{AXES[distance.argmin()]}"
        yield (
            f"{name}: f comes within {key} of the mesh's edge, so the run is likely to stop at once; "
            f"widen {name}_vspace.{edge}_min and {edge}_max"
        )
