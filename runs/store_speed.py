"""The store's speed: writing all of f, reading a little of 2 GB, and a run of thousands of snapshots.

    python runs/store_speed.py [FOLDER]

It needs 3 GB in a temporary folder inside FOLDER, and takes about a minute. Writing ends in the system's cache, as
it does for a run's snapshots. Reading starts with the store out of that cache, in a new process.
"""

import multiprocessing
import os
import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import vlasiator_py as vp
from vlasiator_py.core.timers import IO

SNAPSHOTS = 2500
PARTS = 5


def clocks() -> tuple[float, float]:
    return time.perf_counter(), time.process_time()


def at_rest(shape: tuple[int, int, int], blocks: int, steps: int, f_stride: int) -> vp.Simulation:
    """A run that writes at every step and does little else."""
    case = vp.Case(
        vp.SpatialGrid(shape, 0.0, 1e7),
        [vp.Population(vp.Species("proton", vp.VelocityMesh(-1.5e6, 1.5e6, blocks)), vp.Maxwellian(1e6, 1e6))],
        dt=1.0,
        end_step=steps,
        acceleration=None,
        translation=False,
        streams=[vp.Stream("bulk", vp.Every(steps=1), f_stride=f_stride)],
        diagnostics=vp.Every(steps=1),
    )
    simulation = vp.Simulation(case, backend="cpu", threads=1, quiet=True)
    simulation.start()
    return simulation


def write_all_of_f(path: Path) -> None:
    simulation = at_rest((48, 40, 1), 30, 3, f_stride=1)
    began = time.process_time()
    simulation.run(path)
    cpu, wall = time.process_time() - began, simulation.timers.seconds[IO,]
    size = sum(file.stat().st_size for file in path.rglob("c.*")) / 1e6
    print(f"writing {size:,.0f} MB: {size / wall:,.0f} MB/s, or {size / cpu:,.0f} MB a CPU second")


def evict(path: Path) -> None:
    for file in filter(Path.is_file, path.rglob("*")):
        with file.open("rb") as opened:
            os.fsync(opened)
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def read_one(path: Path, what: str) -> None:
    open_run, began = vp.open, clocks()
    snapshot = open_run(path)[-1]
    values = snapshot.vdf("proton", cell=(31, 17, 0)).values if what == "f" else snapshot[what].values
    wall, cpu = np.subtract(clocks(), began)
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6
    print(f"reading {what} {values.shape}: {wall:.3f} s, {cpu:.3f} s of CPU, {peak:.0f} MB at the peak", flush=True)


def write_many(path: Path) -> None:
    simulation, marks = at_rest((16, 1, 1), 12, SNAPSHOTS, f_stride=16), []
    simulation.add_callback(lambda _: marks.append(clocks()), vp.Every(steps=SNAPSHOTS // PARTS))
    simulation.run(path)
    for clock, seconds in zip(("wall", "CPU"), np.diff(marks, axis=0).T, strict=True):
        costs = " ".join(f"{cost:.1f}" for cost in seconds * 1e3 * PARTS / SNAPSHOTS)
        print(f"{SNAPSHOTS:,} snapshots in {PARTS} parts, ms of {clock} time for each: {costs}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else ".") as folder:
        large = Path(folder, "large.zarr")
        write_all_of_f(large)
        for name in ("f", "proton/vg_v"):
            evict(large)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                fresh.submit(read_one, large, name).result()
        write_many(Path(folder, "long.zarr"))
