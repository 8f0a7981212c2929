"""What holds for ions and fields together, through the public interface."""

import dataclasses

import numpy as np
import pytest
from support.fields import ALFVEN_SPEED, DENSITY, FIELD, GYROFREQUENCY, INERTIAL_LENGTH, divergence, tangled_field

import vlasiator_py as vp

TEMPERATURE = 0.25 * vp.PROTON_MASS * ALFVEN_SPEED**2 / vp.BOLTZMANN
MESH = vp.VelocityMesh(-8 * ALFVEN_SPEED, 8 * ALFVEN_SPEED, 20)
THRESHOLD = 1e-5 * DENSITY / (np.pi / 2) ** 1.5 / ALFVEN_SPEED**3
ELECTRONS = vp.Electrons(TEMPERATURE)
ALPHA = {"mass": 4 * vp.PROTON_MASS, "charge": 2 * vp.ELEMENTARY_CHARGE}


def ions(name="proton", share=1.0, velocity=0.0, **kind):
    """All have a thermal speed of half the Alfvén speed, and a threshold in proportion to their density."""
    species = vp.Species(name, MESH, threshold=share * THRESHOLD, **kind)
    temperature = TEMPERATURE * species.mass / vp.PROTON_MASS
    return vp.Population(species, vp.Maxwellian(share * DENSITY, temperature, velocity))


def box(shape, periodic=True):
    """Its cells are not cubes."""
    return vp.SpatialGrid(shape, 0, np.multiply(shape, (1.0, 1.3, 0.8)) * INERTIAL_LENGTH, periodic)


def after(steps, grid, populations, fields, subcycles=50, **options):
    fields = dataclasses.replace(fields, max_subcycles=subcycles)
    simulation = vp.Simulation(vp.Case(grid, populations, fields, **options), backend="cpu", threads=1, quiet=True)
    simulation.advance(steps)
    return simulation


def wave(grid):
    def ripple(x, y, z):
        phase = 2 * np.pi * x / grid.upper[0]
        return 0, 0.1 * FIELD * np.cos(phase), 0.1 * FIELD * np.sin(phase)

    return vp.HybridFields(background=(0.8 * FIELD, 0.6 * FIELD, 0), perturbation=ripple, electrons=ELECTRONS)


@pytest.mark.parametrize("shape", [(5, 4, 1), (4, 3, 3)])
def test_div_b_stays_at_round_off(shape):
    grid = box(shape)
    noise = tangled_field(grid, 0.3 * FIELD)
    run = after(8, grid, [ions()], vp.HybridFields(background=(FIELD, 0, 0), perturbation=noise, electrons=ELECTRONS))
    assert np.abs(run["fg_b_perturbed"] - noise).max() > 0.1 * FIELD
    assert np.abs(divergence(run["fg_b"], grid)).max() < 1e-14 * FIELD


def test_a_uniform_plasma_that_flows_across_b_stays_as_it_is():
    flow, field = ALFVEN_SPEED * np.array([1.0, -0.4, 0.2]), FIELD * np.array([0.3, 0.5, 0.8])
    run = after(40, box((3, 2, 1)), [ions(velocity=flow)], vp.HybridFields(perturbation=field, electrons=ELECTRONS))
    assert run.time * GYROFREQUENCY > np.pi
    assert (run["fg_b"] == field).all()
    assert np.abs(run["proton/vg_rho"] / DENSITY - 1).max() < 1e-4
    assert np.abs(run["proton/vg_v"] - flow).max() < 2e-3 * ALFVEN_SPEED
    assert np.abs(run["fg_e"] + np.cross(flow, field)).max() < 2e-3 * ALFVEN_SPEED * FIELD


def test_two_halves_of_a_species_give_what_the_whole_does():
    grid = box((12, 1, 1))
    whole = after(20, grid, [ions()], wave(grid))
    halves = after(20, grid, [ions("first", 0.5), ions("second", 0.5)], wave(grid))
    assert np.ptp(whole["proton/vg_rho"]) > 0.02 * DENSITY
    np.testing.assert_allclose(halves["first/vg_rho"] + halves["second/vg_rho"], whole["proton/vg_rho"], rtol=1e-6)
    np.testing.assert_allclose(halves["fg_b"], whole["fg_b"], rtol=0, atol=1e-6 * FIELD)


@pytest.mark.parametrize("weighting", ["mass", "charge"])
def test_the_order_of_the_species_does_not_matter(weighting):
    grid, populations = box((12, 1, 1)), [ions(share=0.8), ions("alpha", 0.1, **ALPHA)]
    fields = dataclasses.replace(wave(grid), bulk_weighting=weighting)
    first, second = (after(10, grid, order, fields) for order in (populations, populations[::-1]))
    for name in ("fg_b", "proton/vg_v", "alpha/vg_rho"):
        np.testing.assert_array_equal(first[name], second[name])


@pytest.mark.parametrize("turn", [0.1, 0.7])
def test_only_charge_weighting_keeps_the_momentum_of_protons_and_alphas_that_drift_across_b(turn):
    """The longer step takes two subcycles of the protons and one of the alphas. What is lost is the remap's error."""
    populations = [ions(share=0.8), ions("alpha", 0.1, (0, ALFVEN_SPEED, 0), **ALPHA)]

    def history(weighting):
        fields = vp.HybridFields(background=(0.8 * FIELD, 0, 0.6 * FIELD), bulk_weighting=weighting)
        acceleration = vp.Acceleration(max_rotation=22, max_subcycles=2)
        run = after(0, box((1, 1, 1)), populations, fields, dt=turn / GYROFREQUENCY, acceleration=acceleration)
        while run.time * GYROFREQUENCY < 10:
            totals = run.totals()
            yield [[totals[f"{name}/momentum_{axis}"] for axis in "xyz"] for name in ("proton", "alpha")]
            run.advance()

    first = 0.1 * DENSITY * ALPHA["mass"] * ALFVEN_SPEED * box((1, 1, 1)).cell_volume
    by_charge, by_mass = (np.array([*history(weighting)]) / first for weighting in ("charge", "mass"))
    assert np.ptp(by_charge[:, 1, 1]) > 1
    assert np.abs(by_charge.sum(axis=1) - (0, 1, 0)).max() < 5e-3
    assert np.abs(by_mass.sum(axis=1) - (0, 1, 0)).max() > 0.5


def test_a_steady_inflow_keeps_the_plasma_and_its_block_count():
    flow, field = (2 * ALFVEN_SPEED, 0, 0), (0.6 * FIELD, 0.8 * FIELD, 0)
    boundaries = {"x-": vp.Inflow({"proton": vp.InflowState(DENSITY, TEMPERATURE, flow, field)}), "x+": vp.Outflow()}
    fields = vp.HybridFields(perturbation=field, electrons=ELECTRONS)
    run = after(60, box((10, 1, 1), (False, True, True)), [ions(velocity=flow)], fields, boundaries=boundaries)
    blocks = run.totals()["proton/blocks"]
    run.advance(60)
    assert run.totals()["proton/blocks"] == pytest.approx(blocks, rel=0.01)
    assert np.abs(run["proton/vg_rho"] / DENSITY - 1).max() < 2e-3
    assert np.abs(run["fg_b"] - field).max() < 2e-3 * FIELD


def test_the_output_shows_the_energy_that_the_field_loses_going_to_the_ions(tmp_path):
    grid = vp.SpatialGrid((48, 1, 1), 0, 48 * INERTIAL_LENGTH)

    def ripple(x, y, z):
        return 0, 0.3 * FIELD * np.sin(2 * np.pi * x / grid.upper[0]), 0

    fields = vp.HybridFields(background=(FIELD, 0, 0), perturbation=ripple, max_subcycles=50)
    case = vp.Case(grid, [ions()], fields, end_time=12 / GYROFREQUENCY)
    vp.Simulation(case, backend="cpu", threads=1, quiet=True).run(tmp_path / "out.zarr")
    stored = vp.open(tmp_path / "out.zarr")
    names = ("energy_magnetic", "proton/energy_kinetic", "proton/energy_thermal")
    magnetic, kinetic, thermal = (float(stored[-1][name] - stored[0][name]) for name in names)
    wave_energy = (0.3 * FIELD) ** 2 / (4 * vp.MU_0) * grid.size * grid.cell_volume
    assert magnetic < -0.9 * wave_energy
    assert kinetic + thermal == pytest.approx(-magnetic, rel=0.07)


def test_noise_dies_out_in_cold_ions_that_drift_through_the_grid():
    """Te / Ti is 100. An unlimited slope of Pe makes the shortest sound waves grow here."""
    edge = 0.5 * ALFVEN_SPEED * np.array([10, 2, 2])
    species = vp.Species("proton", vp.VelocityMesh(-edge, edge, (12, 1, 1)), threshold=0)
    density = DENSITY * (1 + 1e-3 * np.random.default_rng(0).normal(size=(32, 1, 1)))
    population = vp.Population(species, vp.Maxwellian(density, TEMPERATURE, (1.5 * ALFVEN_SPEED, 0, 0)))
    fields = vp.HybridFields(electrons=vp.Electrons(100 * TEMPERATURE), evolve=False)
    options = {"dt": 0.45 * INERTIAL_LENGTH / edge[0], "acceleration": vp.Acceleration(wall_margin=0)}
    assert after(400, box((32, 1, 1)), [population], fields, **options)["proton/vg_rho"].std() < 0.5 * density.std()


def half_empty(density_floor, dt, subcycles=50):
    grid, species = box((12, 1, 1)), ions().species
    initial = vp.Maxwellian(lambda x, y, z: DENSITY * (x < grid.upper[0] / 2), TEMPERATURE)
    fields = dataclasses.replace(wave(grid), density_floor=density_floor)
    return after(10, grid, [vp.Population(species, initial)], fields, subcycles, dt=dt)


def test_a_half_empty_box_advances_with_a_density_floor():
    run = half_empty(0.05 * DENSITY, vp.DynamicStep())
    assert run["proton/vg_rho"].min() > 0
    assert np.abs(run["fg_b"]).max() < 2 * FIELD


def test_a_half_empty_box_with_a_low_floor_is_slow_but_not_stopped():
    run = half_empty(1e-3 * DENSITY, vp.DynamicStep(), subcycles=1)
    assert run.dt * GYROFREQUENCY < 1e-4
    assert np.isfinite(run["fg_b"]).all()


@pytest.mark.parametrize("dt", [vp.DynamicStep(), vp.DynamicStep(floor=0), 0.01])
def test_a_half_empty_box_without_a_floor_stops_and_names_the_cure(dt):
    with pytest.raises(vp.Error, match=r"cell \(\d+, 0, 0\).*hallMinimumRho"):
        half_empty(1.0, dt)
