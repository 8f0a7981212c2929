"""Translation, sparsity and boundaries within whole runs."""

import runpy

import numpy as np
import pytest
from support.cases import SPEED, WIDTH, B, box, kelvin, ledger_error, lumpy_case, protons, simulate
from support.launch import ROOT

import vlasiator_py as vp

WARM = kelvin(SPEED)


def finished(case, backend="cpu"):
    simulation = simulate(case, backend)
    simulation.run()
    return simulation


def test_a_ripple_decays_as_free_streaming_has_it():
    measure = runpy.run_path(str(ROOT / "runs/free_streaming.py"))["ripple_errors"]
    largest, rms = np.transpose([measure(cells)[:2] for cells in (16, 32, 64)])
    assert largest.max() < 0.01
    assert np.log2(rms[1] / rms[2]) > 1.8, "the order, which the limiter holds to 2, is reached from 32 cells on"


@pytest.mark.parametrize("axis", range(3))
def test_a_lump_travels_at_its_bulk_velocity_along_each_axis(backend, axis):
    shape, velocity = np.where(np.arange(3) == axis, 16, 1), 4 * SPEED * np.eye(3)[axis]
    lump = vp.Maxwellian(lambda *r: 1e6 * np.exp(-((r[axis] / WIDTH - 5) ** 2) / 3), kelvin(0.6 * SPEED), velocity)
    case = vp.Case(box(shape), [vp.Population(protons(5), lump)], dt=1.25, end_step=8, acceleration=None)
    density = finished(case, backend)["proton/vg_rho"].ravel()
    assert np.average(case.grid.centres(axis), weights=density) == pytest.approx(9 * WIDTH, abs=0.05 * WIDTH)


def test_a_thin_fast_beam_carries_its_flux_into_cells_that_lack_its_blocks():
    """The beam's gyration moves it by more than its own width in a step of three subcycles."""
    fluxes = []
    for threshold in (1e-15, -1):
        species = vp.Species("proton", vp.VelocityMesh((-4e5, -8e5, -8e5), (12e5, 8e5, 8e5), 12), threshold=threshold)
        beam = vp.Maxwellian(lambda x, y, z: 1e6 * (x < 2 * WIDTH), kelvin(0.35 * SPEED), (8 * SPEED, 4 * SPEED, 0))
        case = vp.Case(
            box((16, 1, 1)),
            [vp.Population(species, [vp.Maxwellian(1e6, kelvin(0.4 * SPEED)), beam])],
            vp.PrescribedFields(magnetic=(3 * B, 0, 0)),
            acceleration=vp.Acceleration(wall_margin=0),
            dt=0.8,
            end_step=8,
        )
        simulation = finished(case)
        assert (simulation["proton/vg_acceleration_subcycles"] == 3).all()
        fluxes.append((simulation["proton/vg_rho"] * simulation["proton/vg_v"][..., 0]).ravel())
    assert fluxes[1][4:].sum() > 0.9 * fluxes[1].sum()
    assert np.abs(fluxes[0] - fluxes[1]).sum() < 1e-3 * fluxes[1].sum()


@pytest.mark.parametrize("threshold", [1e-15, 3e-11])
@pytest.mark.parametrize("conserve_mass", [False, True])
def test_the_mass_ledger_closes(backend, threshold, conserve_mass):
    species = protons(4, 3.5, threshold=threshold, conserve_mass=conserve_mass, halo_width=int(threshold < 1e-12))
    totals = finished(lumpy_case((7, 6, 1), species=species, open_axes="xy"), backend).totals()
    assert ledger_error(totals) < 1e-6
    counted = ("inflow", "outflow", "wall") if threshold < 1e-12 else ("inflow", "outflow", "sparsity")
    assert min(totals[f"proton/mass_{part}"] for part in counted) > 1e-5 * totals["proton/mass"]


def open_line(initial, inflow, outflow, steps):
    boundaries = {"x-": vp.Inflow({"proton": inflow}), "x+": outflow}
    population = vp.Population(protons(5, 10), initial)
    return vp.Case(box((8, 1, 1), (False, True, True)), [population], boundaries=boundaries, dt=1.0, end_step=steps)


def test_an_inflow_fills_an_empty_box_and_then_stays_steady():
    simulation = finished(open_line((), vp.InflowState(1e6, WARM, (5 * SPEED, 0, 0)), vp.Outflow(), 150))
    blocks = simulation["proton/vg_blocks"]
    simulation.advance(20)
    np.testing.assert_allclose(simulation["proton/vg_rho"], 1e6, rtol=1e-3)
    assert (simulation["proton/vg_blocks"] == blocks).all()
    assert simulation.totals()["proton/mass_initial"] == 0
    assert ledger_error(simulation.totals()) < 1e-6


@pytest.mark.parametrize("scheme", ["copy", "none"])
def test_the_boundary_cells_follow_their_schemes(backend, scheme):
    states = [vp.InflowState(n, WARM, (5 * SPEED, 0, 0), time=t) for n, t in ((1e6, 0), (3e6, 10))]
    simulation = finished(
        open_line(vp.Maxwellian(4e6, WARM, (5 * SPEED, 0, 0)), states, vp.Outflow(scheme), 8), backend
    )
    density, (inner, edge) = simulation["proton/vg_rho"].ravel(), (simulation.vdf("proton", (i, 0, 0)) for i in (5, 6))
    assert density[:2] == pytest.approx(2.5e6, rel=1e-3)
    assert density[5] < 3.5e6
    assert density[6:] == pytest.approx(density[5] if scheme == "copy" else 4e6, rel=1e-3)
    assert np.array_equal(edge.values, inner.values) == (scheme == "copy")
    assert simulation["vg_boundarytype"].ravel().tolist() == [4, 4, 1, 1, 1, 1, 3, 3]


def test_a_sampled_f_depends_on_position(backend):
    def ring(x, y, z, vx, vy, vz):
        return 1e-10 * (y / WIDTH) * (x > WIDTH) * np.exp(-((np.hypot(vx, vy) / SPEED - 3) ** 2) - (vz / SPEED) ** 2)

    population = vp.Population(protons(8), vp.Sampled(ring, -8 * SPEED, 8 * SPEED))
    density = simulate(vp.Case(box((2, 3, 1)), [population], dt=0.1), backend)["proton/vg_rho"][..., 0]
    np.testing.assert_allclose(density, np.outer([0, 1], [0.5, 1.5, 2.5]) * 1e-10 * 6 * np.pi**2 * SPEED**3, rtol=1e-3)
