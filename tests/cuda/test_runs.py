"""Whole runs, with translation, hybrid fields and open boundaries, against the CPU back end."""

import dataclasses
import functools

import numpy as np
import pytest
from support.backends import open_backend
from support.cases import WIDTH, B, fingerprint, ledger_error, lumpy_case, on_ranks, protons, simulate

import vlasiator_py as vp

SHAPE, STEPS = (9, 3, 2), 4


def hybrid_case(**options):
    def ripple(x, y, z):
        return 0 * x, 0.1 * B * np.sin(x / WIDTH), 0.1 * B * np.cos(x / WIDTH)

    fields = vp.HybridFields(background=(B, B / 2, B / 3), perturbation=ripple, electrons=vp.Electrons(2e5))
    return lumpy_case(SHAPE, open_axes="x", fields=fields, **{"end_step": STEPS} | options)


def finished(backend, **options):
    simulation = simulate(hybrid_case(**options), backend)
    simulation.advance(STEPS)
    return simulation


@functools.cache
def on_the_cpu():
    return finished("cpu")


def dense(simulation, cell):
    vdf = simulation.vdf("proton", cell)
    values = np.zeros((np.prod(vdf.mesh.blocks), 64))
    values[vdf.block_ids] = vdf.values.reshape(-1, 64)
    return values


def distances(ours, theirs):
    """In L1: the worst cell's f, and the density and the fields over the grid."""
    pairs = [(dense(ours, cell), dense(theirs, cell)) for cell in np.ndindex(SHAPE)]
    pairs += [(ours[name], theirs[name]) for name in ("proton/vg_rho", "fg_b", "fg_e")]
    return max(float(np.abs(a - b).sum() / np.abs(b).sum()) for a, b in pairs if a.any() or b.any())


def test_a_whole_run_matches_the_cpu(device):
    ours, theirs = finished(open_backend(device)), on_the_cpu()
    assert ours.time == pytest.approx(theirs.time, rel=1e-6)
    assert distances(ours, theirs) < 1e-4
    assert ledger_error(ours.totals()) < 1e-6


def test_the_ledger_matches_the_cpu(device):
    """With a halo, sparsity would take only 2e-7 of the mass, which is at the level of rounding."""
    species = protons(threshold=1e-13, halo_width=0)
    totals, expected = (finished(backend, species=species).totals() for backend in (open_backend(device), "cpu"))
    for name, limit in {"proton/mass_inflow": 1e-5, "proton/mass_outflow": 1e-5, "proton/mass_sparsity": 1e-3}.items():
        assert expected[name] > 1e-4 * expected["proton/mass"]
        assert totals[name] == pytest.approx(expected[name], rel=limit, abs=0)


def against_the_cpu(device):
    ours = finished(open_backend(device))
    return fingerprint(ours), distances(ours, on_the_cpu())


def ranks_in_the_emulator():
    return against_the_cpu("emulator")


def ranks_on_the_gpu():
    return against_the_cpu("cuda")


def test_two_ranks_give_the_bits_of_one_and_match_the_cpu(device):
    alone = fingerprint(finished(open_backend(device)))
    shared, distance = on_ranks(ranks_on_the_gpu if device == "cuda" else ranks_in_the_emulator, 2)
    assert shared == alone
    assert distance < 1e-4


@pytest.mark.parametrize(("first", "second"), [("cpu", None), (None, "cpu"), (None, None)])
def test_a_checkpoint_resumes_on_either_back_end(device, first, second, tmp_path):
    case, path = hybrid_case(checkpoints=vp.Checkpoints()), tmp_path / "run.zarr"
    backends = [open_backend(name or device) for name in (first, second)]
    simulate(dataclasses.replace(case, end_step=STEPS // 2), backends[0]).run(path)
    resumed = simulate(case, backends[1])
    resumed.run(path, resume=True)
    assert resumed.step == STEPS
    assert distances(resumed, on_the_cpu()) < 1e-4
    if first == second:
        assert fingerprint(resumed) == fingerprint(finished(open_backend(device)))
