import numpy as np
import pytest
from support.synthetic import DENSITY, MESH, maxwellian

import vlasiator_py as vp

BULK = np.array([1e5, 1.2e5, 5e4])


def moment(view, axis, power=1, about=0.0):
    return float((view * (view[axis] - about) ** power).sum() / view.sum())


def test_blocks_are_sorted_and_checked():
    values = np.arange(128).reshape(2, 4, 4, 4)
    vdf = vp.VDF(MESH, [9, 2], values)
    assert vdf.block_ids.tolist() == [2, 9] and vdf.block_ids.dtype == np.uint32
    assert (vdf.values == values[::-1]).all() and vdf.values.dtype == np.float32
    for ids, message in (([1, 1], "twice"), ([1], "shape"), ([0, 210], "0 to 209"), ([0.5, 1], "integers")):
        with pytest.raises(vp.InputError, match=message):
            vp.VDF(MESH, ids, values)


def test_dense_puts_each_value_at_its_velocity():
    ids = np.array([37, 44, 150])
    vx, vy, vz = MESH.velocities(ids)
    vdf = vp.VDF(MESH, ids, 1e7 + vx + 2 * vy + 5 * vz)
    dense = vdf.dense()
    assert dense.dims == ("vx", "vy", "vz") and int((dense > 0).sum()) == 3 * 64
    assert (dense == (1e7 + dense.vx + 2 * dense.vy + 5 * dense.vz)).where(dense > 0, True).all()
    assert (vdf.slice("vz", "vx", at=float(dense.vy[5])).values == dense[:, 5].T.values).all()
    between = vdf.slice("vx", "vy", at=float(0.75 * dense.vz[1] + 0.25 * dense.vz[2]))
    np.testing.assert_allclose(between, 0.75 * dense[..., 1] + 0.25 * dense[..., 2], rtol=1e-6)
    np.testing.assert_allclose(vdf.project("vz", "vy"), dense.sum("vx").T * MESH.spacing[0], rtol=1e-6)
    np.testing.assert_allclose(vdf.project("vy"), dense.sum(["vx", "vz"]) * MESH.spacing[::2].prod(), rtol=1e-6)
    assert not vdf.slice("vx", "vy", at=1e9).any()


def test_moments():
    vdf = maxwellian(BULK)
    assert vdf.density == pytest.approx(DENSITY, rel=1e-5)
    np.testing.assert_allclose(vdf.bulk_velocity, BULK, rtol=1e-4)
    assert float(vdf.slice("vx", "vz").vy) == vdf.bulk_velocity[1]


def test_aligned_axes_show_the_temperatures_along_and_across_b():
    mesh, b = vp.VelocityMesh(-8e5, 8e5, 12), np.array([1, 2, -2]) / 3
    ids = np.arange(12**3)
    relative = np.stack(np.broadcast_arrays(*mesh.velocities(ids)), axis=-1) - BULK
    along = relative @ b
    vdf = vp.VDF(mesh, ids, np.exp(-(along**2) / (2 * 8e4**2) - ((relative**2).sum(-1) - along**2) / (2 * 1.2e5**2)))
    dense = vdf.dense(b=5e-9 * b)
    assert float(dense.sum()) * mesh.cell_volume == pytest.approx(vdf.density, rel=1e-3)
    means = {"v_par": BULK @ b, "v_perp1": np.linalg.norm(np.cross(BULK, b)), "v_perp2": 0}
    for (axis, mean), speed in zip(means.items(), (8e4, 1.2e5, 1.2e5), strict=True):
        assert moment(dense, axis) == pytest.approx(mean, abs=200)
        # Linear interpolation adds dv² / 6 to the variance.
        assert moment(dense, axis, 2, mean) == pytest.approx(speed**2 + mesh.spacing[0] ** 2 / 6, rel=0.01)
    np.testing.assert_allclose(np.cross(dense.v_par.direction, dense.v_perp1.direction), dense.v_perp2.direction)
    np.testing.assert_allclose(vdf.project("v_par", b=b), dense.sum(dense.dims[1:]) * mesh.spacing[0] ** 2, 1e-4, 1e-9)


def test_an_empty_distribution_has_views():
    vdf = vp.VDF(MESH, [], np.zeros((0, 4, 4, 4)))
    assert vdf.density == 0 and not vdf.bulk_velocity.any()
    for view in (vdf.dense(), vdf.slice("vx", "vy"), vdf.project("vx"), vdf.project("v_par", b=(0, 0, 1))):
        assert view.size and not view.any()


def test_bad_views_are_refused():
    vdf = maxwellian(BULK)
    with pytest.raises(vp.InputError, match="with b given"):
        vdf.project("v_par")
    with pytest.raises(vp.InputError, match="not zero"):
        vdf.dense(b=(0, 0, 0))
    with pytest.raises(vp.InputError, match="limit"):
        vp.VDF(vp.VelocityMesh(-1, 1, 1000), [0, 10**9 - 1], np.ones((2, 4, 4, 4))).dense()
