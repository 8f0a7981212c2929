import numpy as np
import pytest
from support import synthetic
from support.synthetic import T_PARALLEL, T_PERPENDICULAR, WAVE_B

import vlasiator_py as vp
from vlasiator_py.analysis.derived import DERIVED

KB, MU, MP, E = vp.BOLTZMANN, vp.MU_0, vp.PROTON_MASS, vp.ELEMENTARY_CHARGE


def test_every_pointwise_variable_against_its_formula(plane):
    snapshot, cell = plane[1], (5, 7, 0)
    n, n_he, v, v_he, b = (
        snapshot[name].values[cell] for name in ("proton/vg_rho", "He++/vg_rho", "proton/vg_v", "He++/vg_v", "vg_b_vol")
    )
    strength, rhom, t = np.linalg.norm(b), MP * (n + 4 * n_he), (T_PARALLEL + 2 * T_PERPENDICULAR) / 3
    bulk, magnetic = MP * (n * v + 4 * n_he * v_he) / rhom, strength**2 / (2 * MU)
    va, vs = strength / np.sqrt(MU * rhom), np.sqrt(5 / 3 * (n + n_he) * KB * t / rhom)
    thermal = np.sqrt(8 * KB * t / (np.pi * 4 * MP))
    expected = {"vg_rho": n + n_he, "vg_v": bulk, "vg_p_magnetic": magnetic, "vg_va": va, "vg_vs": vs}
    expected |= {"vg_vms": np.hypot(va, vs), "vg_ma": np.linalg.norm(bulk) / va}
    expected |= {"vg_mms": np.linalg.norm(bulk) / np.hypot(va, vs), "vg_di": np.sqrt(MP / (MU * n)) / E}
    expected |= {"vg_rhoq": E * (n + 2 * n_he), "He++/vg_rhoq": 2 * E * n_he}
    expected |= {"He++/vg_di": np.sqrt(MP / (MU * n_he)) / E, "He++/vg_gyroperiod": 4 * np.pi * MP / (E * strength)}
    expected |= {"He++/vg_thermalvelocity": thermal, "He++/vg_larmor": 2 * MP * thermal / (E * strength)}
    for part in ("diagonal", "offdiagonal"):
        expected[f"vg_ptensor_{part}"] = 1.05 * snapshot[f"proton/vg_ptensor_{part}"].values[cell]
    for prefix, density, mass, flow in (("", n + n_he, rhom, bulk), ("He++/", n_he, 4 * MP * n_he, v_he)):
        own = {"rhom": mass, "pdyn": mass * flow @ flow, "pdynx": mass * flow[0] ** 2, "p_anisotropy": 3}
        own |= {"v_parallel": flow @ b / strength, "t_anisotropy": 3}
        own |= {"v_perpendicular": np.sqrt(flow @ flow - own["v_parallel"] ** 2)}
        own |= {"temperature": t, "pressure": density * KB * t, "beta": density * KB * t / magnetic}
        for side, temperature in (("parallel", T_PARALLEL), ("perpendicular", T_PERPENDICULAR)):
            pressure = density * KB * temperature
            own |= {f"t_{side}": temperature, f"p_{side}": pressure, f"beta_{side}": pressure / magnetic}
        expected |= {f"{prefix}vg_{name}": value for name, value in own.items()}
    for name, value in expected.items():
        np.testing.assert_allclose(snapshot[name].values[cell], value, rtol=1e-12, err_msg=name)
    assert set(DERIVED) - {name.replace("He++", "P") for name in expected} == {"vg_b_vol", "vg_e_vol", "vg_j"}


def test_the_current_and_the_centred_field_converge_at_second_order(tmp_path):
    errors = []
    for cells in (16, 32):
        run = synthetic.write(tmp_path / str(cells), (cells, cells, cells // 2), with_f=())
        j, k = run[0]["vg_j"], synthetic.wave_vector(run.grid)
        phase = np.stack(np.meshgrid(j.x, j.y, j.z, indexing="ij"), axis=-1) @ k
        exact = np.cos(phase)[..., None] * np.cross(k, WAVE_B) / MU
        field = np.abs(run[0]["vg_e_vol"].values / 1e-3 - np.sin(phase)[..., None]).max()
        errors.append([np.abs(j.values - exact).max() / np.abs(exact).max(), field])
    assert max(errors[1]) < 0.05
    np.testing.assert_allclose(np.divide(*errors), 4, rtol=0.15)


def test_the_current_is_one_sided_at_an_open_end_and_the_same_in_a_part(cube):
    b, j = cube[0]["vg_b_vol"].values, cube[0]["vg_j"].values
    by = np.gradient(b, cube.grid.spacing[1], axis=1)
    bz = (np.roll(b, -1, 2) - np.roll(b, 1, 2)) / (2 * cube.grid.spacing[2])
    error = np.abs(j[..., 0] - (by[..., 2] - bz[..., 1]) / MU) / j[..., 0].max()
    # The last cell of an open axis has no upper face to average By over.
    assert error[:, :-1].max() < 0.05 and error[:, -1].max() < 0.2
    for cell in ((0, 0, 0), (19, 13, 11), (4, 6, 2)):
        centre = cube.grid.lower + (np.array(cell) + 0.5) * cube.grid.spacing
        np.testing.assert_allclose(cube.time_series("vg_j", centre)[0], j[cell], rtol=1e-12)


def test_vacuum_and_no_field_give_nan_without_a_warning(tmp_path, recwarn):
    def empty(record):
        for name, rows in record.rows.items():
            rows[0 if name.startswith("proton") else 1] = 0

    run = synthetic.write(tmp_path / "a", (3, 1, 1), change=empty, with_f=())
    undefined = {name: np.isnan(run[0][name]).values.ravel().tolist() for name in run.variables}
    assert undefined["vg_temperature"] == undefined["vg_va"] == [True, False, False]
    assert undefined["vg_beta"] == [False, True, False] and not any(undefined["vg_v"])
    assert not recwarn.list


def test_a_missing_input_is_named(tmp_path):
    run = synthetic.write(tmp_path / "a", 2, change=lambda record: record.rows.pop("proton/vg_ptensor_offdiagonal"))
    with pytest.raises(vp.InputError, match="vg_t_parallel needs proton/vg_ptensor_offdiagonal"):
        run[0]["vg_t_parallel"]


def test_pieces_give_the_same_values_as_the_whole(cube, monkeypatch):
    whole = cube["vg_j"]
    monkeypatch.setattr("vlasiator_py.analysis.cells.PIECE_CELLS", 1200)
    assert cube["vg_j"].identical(whole)
