"""The ways to give a quantity that varies in space, and settings that a script gets wrong."""

import numpy as np
import pytest
from support.cases import WIDTH, box, protons

import vlasiator_py as vp
from vlasiator_py.mesh.profiles import sample_scalar, sample_vector

GRID = box((6, 1, 1))
RAMP = np.arange(6).reshape(GRID.shape) + 0.5
ARROW = np.array([0.0, 2.0, 5.0])
PEAK = vp.Maxwellian(1e6, 1e5)
WIND = vp.InflowState(1e6, 1e5, (1e5, 0, 0))


def cells(count):
    return GRID.cell_indices(np.arange(count))


@pytest.mark.parametrize("count", [1, 3, 6])
@pytest.mark.parametrize(
    ("profile", "varies"),
    [
        (ARROW, False),
        (lambda x, y, z: ARROW, False),
        (lambda x, y, z: (0, 2, 5), False),
        (RAMP[..., None] * ARROW, True),
        ((0, 2 * RAMP, lambda x, y, z: 5 * x / WIDTH), True),
        (lambda x, y, z: np.outer(ARROW, x / WIDTH), True),
        (lambda x, y, z: np.outer(x / WIDTH, ARROW), True),
    ],
)
def test_a_vector_is_read_alike_on_a_rank_of_any_size(profile, varies, count):
    expected = np.outer(RAMP.ravel()[:count] if varies else np.ones(count), ARROW)
    assert np.array_equal(sample_vector(profile, GRID, cells(count), "B"), expected)


@pytest.mark.parametrize("count", [3, 6])
@pytest.mark.parametrize("profile", [5e-9, RAMP, lambda x, y, z: x])
def test_one_value_is_a_temperature_but_no_vector(profile, count):
    with pytest.raises(vp.InputError, match="B is a vector, and needs its three components"):
        sample_vector(profile, GRID, cells(count), "B")
    found = sample_vector(profile, GRID, cells(count), "T", isotropic=True)
    assert (sample_scalar(profile, GRID, cells(count), "T") == found.T).all()
    assert not sample_vector(0, GRID, cells(count), "B").any()


@pytest.mark.parametrize("count", [3, 6])
def test_an_array_that_fits_only_the_cells_of_one_rank_is_refused(count):
    with pytest.raises(vp.InputError, match=rf"n: an array of shape \({count},\) does not fit"):
        sample_scalar([1.0] * count, GRID, cells(count), "n")
    with pytest.raises(vp.InputError, match="does not fit"):
        sample_vector((0, 0, np.ones(count)), GRID, cells(count), "B")


def case(**options):
    return vp.Case(**{"grid": GRID, "populations": [vp.Population(protons(), PEAK)]} | options)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: vp.InflowState(1e6, 1e5, 4e5), "inflow velocity is a vector"),
        (lambda: vp.InflowState(1e6, 1e5, 0, 5e-9), "inflow magnetic field is a vector"),
        (lambda: vp.Inflow(WIND), "Inflow.states must be a Mapping"),
        (lambda: vp.Inflow({"proton": PEAK}), "inflow states of proton"),
        (lambda: case(grid=box((6, 1, 1), (0, 1, 1)), boundaries={"x-": vp.Outflow, "x+": vp.Outflow()}), "face x-"),
        (lambda: case(fields=vp.HybridFields), "Case.fields must be a HybridFields or PrescribedFields"),
        (lambda: case(populations=vp.Population(protons(), PEAK)), "Case.populations must be a Sequence"),
        (lambda: case(populations=[protons()]), "Case.populations must be a Population"),
        (lambda: case(checkpoints=vp.Every(steps=9)), "Case.checkpoints must be a Checkpoints or None"),
        (lambda: case(acceleration=False), "Case.acceleration"),
        (lambda: case(diagnostics=1), "Case.diagnostics must be an Every"),
        (lambda: vp.Stream("bulk", 1.0), "Stream.every"),
        (lambda: vp.Checkpoints(3600), "Checkpoints.every"),
        (lambda: vp.Population(protons(), [PEAK, vp.Sampled(max, 0, 1)]), "must be a Maxwellian"),
    ],
)
def test_a_setting_of_the_wrong_kind_is_named(build, message):
    with pytest.raises(vp.InputError, match=message):
        build()
