"""`vlasiator-py bench` on tiny cases. No test here depends on how fast anything is."""

import json
import sys

import pytest
from support.launch import ROOT, cli, python

import vlasiator_py as vp
from vlasiator_py.benchmark import bandwidth, probes
from vlasiator_py.benchmark.launch import run_ours, run_vlasiator
from vlasiator_py.benchmark.worker import measure
from vlasiator_py.benchmark.workload import Workload

TINY = ("--backend", "cpu", "--scale", "0.03", "--steps", "2", "--repeats", "1")
STAND_IN = """
import os, pathlib, sys
assert sys.argv[1] == "--run_config" and "timestep_max = 2" in pathlib.Path(sys.argv[2]).read_text()
assert os.environ["OMP_NUM_THREADS"] == "2"
held = b"x" * 400_000_000
pathlib.Path("phiprof_0.txt").write_text(
    "Set of identical timers has 1 processes\\n | 6 | 3 | | Propagate | 2 | 8 | 99 | 0 | 1 | | | 3e+05 Cells/s |"
)
"""


def program(folder, source):
    path = folder / "stand in"
    path.write_text(f"#!{sys.executable}\n{source}")
    path.chmod(0o755)
    return path


def test_json_with_a_peer(tmp_path):
    done = cli("bench", "bench_step", *TINY, "--threads", "2", "--json", "--vlasiator", program(tmp_path, STAND_IN))
    (summary,) = json.loads(done.stdout)["cases"]
    (run,), peer = summary["runs"], summary["vlasiator"]
    assert list(summary["phases"]) == ["step", "translation", "acceleration", "fields"]
    assert (summary["grid"], summary["steps"], summary["threads"]) == ([8, 1, 2], 2, 2)
    assert run["phase_space_cells"] == pytest.approx(2 * 16 * 1212 * 64, rel=0.03)
    assert sum(run["seconds"].values()) < 2 * run["seconds"]["step"]
    rate = summary["phases"]["step"]["cells_per_second"]["median"]
    assert peer["phases"]["step"]["speed_ratio"]["median"] == pytest.approx(rate / 3e5)
    assert 4e8 < peer["peak_bytes"]["median"] < 5e8


def test_ranks_are_taken_from_the_job():
    table = cli("bench", "bench_accelerate", *TINY, ranks=2).stdout
    assert table.count("2 rank(s)") == 1 and "translation" not in table
    assert all(word in table for word in ("acceleration", "cells/s", "copy bandwidth", "peak memory"))


def test_ranks_are_started():
    result = run_ours(Workload("bench_accelerate").with_shape((2, 1, 1)).with_steps(1), ranks=2, copy=False)
    assert result.ranks == 2 and result.phase_space_cells == pytest.approx(2 * 1231 * 64, rel=0.03)


def test_a_measurement_on_every_back_end(backend, monkeypatch):
    monkeypatch.setattr(bandwidth, "BUFFER_BYTES", 2**20)
    backend.timers.seconds.clear()
    backend.timers.device_seconds.clear()
    result = measure(Workload("bench_accelerate").with_shape((1, 1, 1)).with_steps(1).case(), backend, 1)
    assert result.phase_space_cells == pytest.approx(1231 * 64, rel=0.03)
    assert result.copy_bandwidth > 0
    assert (result.device_bytes is not None) == bool(result.device_seconds) == (backend.name == "cuda")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--scale", "2", "--size", "1"), "choose one of --scale and --size"),
        (("--size", "inf"), "spatial cells"),
        (("--set", "gridbuilder.x_lenght=3"), "x_lenght"),
        (("--set", "gridbuilder.timestep_max=0"), "timestep_max"),
    ],
)
def test_bad_options(arguments, message):
    assert message in cli("bench", *arguments, status=2).stderr


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("raise SystemExit('no such key')", vp.RunError, "status 1:\nno such key"),
        ("print('bailing out')", vp.InputError, "no phiprof_0.*\nbailing out"),
    ],
)
def test_a_peer_that_fails(tmp_path, source, error, message):
    with pytest.raises(error, match=message):
        run_vlasiator(program(tmp_path, source), Workload("bench_step"))


def test_the_table_of_targets():
    done = python(ROOT / "runs" / "benchmark_targets.py", "allocations", "--scale", "0.01")
    assert "Allocated within a steady step" in done.stdout and ": met |" in done.stdout


def test_a_store_is_written_and_read(tmp_path):
    output = tmp_path / "out.zarr"
    assert probes.write_seconds(Workload("bench_step").with_cells(8), output) > 0
    assert [snapshot.vdf("proton", cell=(7, 0, 0)).values.size > 64_000 for snapshot in vp.open(output)] == [True] * 2
    seconds, peak_bytes = probes.read_costs(output, "f")
    assert seconds > 0 and peak_bytes > 1e7


def test_a_command_that_fails_is_not_timed():
    with pytest.raises(vp.RunError, match="status 2"):
        probes.command_seconds("--no-such-option")
