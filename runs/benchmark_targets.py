"""Every CPU speed and memory target, measured against Vlasiator where it is a ratio to it, as a Markdown table.

    python runs/benchmark_targets.py --vlasiator PATH --vlasiator-avx2 PATH [MEASURE]...

Run it on an idle machine with two cores or more, without mpirun. It takes about ten minutes, most of them Vlasiator's.
A figure is the median over the repeats, with its range; the two runs behind a ratio alternate. Rows that need a
binary that was not given are left out. The exit status is 1 if a target is missed.
"""

import dataclasses
import functools
import multiprocessing
import operator
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import click

import vlasiator_py as vp
from vlasiator_py.benchmark.launch import run_ours, run_vlasiator
from vlasiator_py.benchmark.measurement import ACCELERATION, FIELDS, STEP, TRANSLATION, Measurement, Spread
from vlasiator_py.benchmark.workload import BYTES_A_VALUE, Workload
from vlasiator_py.core.timers import IO

ACCELERATE, WHOLE_STEP = Workload("bench_accelerate"), Workload("bench_step")
AVX2 = {"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": ""}
MB = 1e6
_TESTS = {"≥": operator.ge, "≤": operator.le, "<": operator.lt}


class Row(NamedTuple):
    """One line of the table. The target is a sign and a limit; a row without one only informs."""

    label: str
    values: Iterable[float]
    unit: str = "×"
    target: tuple[str, float] | None = None


class Bench(NamedTuple):
    """The options of the command."""

    vlasiator: Path | None
    vlasiator_avx2: Path | None
    repeats: int
    steps: int

    def alternate(self, *runs: Callable[[], Measurement]) -> list[list[Measurement]]:
        """The repeats of each of `runs`, taken in turn."""
        rounds = [[run() for run in runs] for _ in range(self.repeats)]
        return [list(series) for series in zip(*rounds, strict=True)]

    def versus(
        self, workload: Workload, threads: int = 1, ranks: int = 1, avx2: bool = False
    ) -> tuple[list[Measurement], list[Measurement]]:
        """Our runs, and Vlasiator's if its binary is at hand."""
        binary, runs = self.vlasiator_avx2 if avx2 else self.vlasiator, [ours(workload, threads, ranks, avx2)]
        if binary:
            runs.append(functools.partial(run_vlasiator, binary, workload, threads, ranks))
        own, *peer = self.alternate(*runs)
        return own, peer[0] if peer else []


def ours(workload: Workload, threads: int = 1, ranks: int = 1, avx2: bool = False) -> Callable[[], Measurement]:
    return functools.partial(run_ours, workload, "cpu", threads, ranks, AVX2 if avx2 else None)


def velocity_mesh(blocks: int, limit: float) -> list[str]:
    keys = {"length": blocks, "min": -limit, "max": limit}
    return [f"proton_vspace.v{axis}_{key}={value}" for axis in "xyz" for key, value in keys.items()]


def ratios(phase: str, runs: list[Measurement], others: list[Measurement]) -> list[float]:
    return [run.rate(phase) / other.rate(phase) for run, other in zip(runs, others, strict=False)]


def speeds(label: str, phase: str, own: list[Measurement], peer: list[Measurement], target: float | None) -> list[Row]:
    unit = " million spatial cells/s" if phase == FIELDS else " million cells/s"
    return [
        Row(label, [run.rate(phase) / 1e6 for run in own], unit),
        Row(f"{label}: Vlasiator", [run.rate(phase) / 1e6 for run in peer], unit),
        Row(f"{label}: ours over Vlasiator", ratios(phase, own, peer), "×", ("≥", target) if target else None),
    ]


def accelerate(bench: Bench) -> Iterator[Row]:
    yield from speeds("Acceleration, `bench_accelerate`, 1 thread", ACCELERATION, *bench.versus(ACCELERATE), 7)


def accelerate_scaling(bench: Bench) -> Iterator[Row]:
    wide = ACCELERATE.with_keys(*velocity_mesh(200, 9.6e6))
    one, two, on_wide = bench.alternate(ours(ACCELERATE), ours(ACCELERATE, 2), ours(wide))
    yield Row("Acceleration, 2 threads over 1", ratios(ACCELERATION, two, one), "×", ("≥", 1.7))
    yield Row("Acceleration time, mesh of 200³ blocks over 50³", ratios(ACCELERATION, one, on_wide), "×", ("≤", 1.2))


def one_cell(bench: Bench) -> Iterator[Row]:
    workload = ACCELERATE.with_shape((1, 1, 1)).with_keys(*velocity_mesh(280, 2.4e6)).with_steps(10)
    one, two = bench.alternate(ours(workload), ours(workload, 2))
    label = f"One cell of {one[0].f_bytes / 256:,.0f} blocks"
    yield Row(f"{label}, 1 thread", [run.rate(ACCELERATION) / 1e6 for run in one], " million cells/s")
    yield Row(f"{label}, 2 threads over 1", ratios(ACCELERATION, two, one), "×", ("≥", 1.5))


def step(bench: Bench) -> Iterator[Row]:
    own, peer = bench.versus(WHOLE_STEP.with_steps(bench.steps))
    yield from speeds("Whole step, `bench_step`, 1 thread", STEP, own, peer, 5)
    yield from speeds("Its translation", TRANSLATION, own, peer, 4)
    yield from speeds("Its acceleration", ACCELERATION, own, peer, None)
    yield Row("Its fields", [100 * run.seconds[FIELDS] / run.seconds[STEP] for run in own], "% of the step", ("<", 5))
    yield Row("Peak memory", [run.peak_bytes / MB for run in own], " MB")
    yield Row("Peak memory: Vlasiator", [run.peak_bytes / MB for run in peer], " MB")
    memory = [run.peak_bytes / other.peak_bytes for run, other in zip(own, peer, strict=False)]
    yield Row("Peak memory: ours over Vlasiator", memory, "×", ("≤", 0.6))
    yield Row("Copy bandwidth, 1 thread", [(run.copy_bandwidth or 0) / 1e9 for run in own], " GB/s")


def step_threads(bench: Bench) -> Iterator[Row]:
    yield from speeds("Whole step, 2 threads", STEP, *bench.versus(WHOLE_STEP.with_steps(bench.steps), threads=2), 5)


def step_ranks(bench: Bench) -> Iterator[Row]:
    yield from speeds("Whole step, 2 ranks", STEP, *bench.versus(WHOLE_STEP.with_steps(bench.steps), ranks=2), 5)


def avx2(bench: Bench) -> Iterator[Row]:
    ours(WHOLE_STEP.warm_up(), avx2=True)()
    own, peer = bench.versus(WHOLE_STEP.with_steps(bench.steps), avx2=True)
    click.echo(f"  on {own[0].backend}", err=True)
    yield from speeds("Whole step, 1 thread, both limited to AVX2", STEP, own, peer, 3.5)


def translation_ranks(bench: Bench) -> Iterator[Row]:
    workload = WHOLE_STEP.with_keys("propagate_field=0").with_steps(bench.steps)
    one, two = bench.alternate(ours(workload), ours(workload, ranks=2))
    yield Row("Translation, no fields, 2 ranks over 1", ratios(TRANSLATION, two, one), "×", ("≥", 1.6))
    yield Row("Whole step, no fields, 2 ranks over 1", ratios(STEP, two, one))


def fields(bench: Bench) -> Iterator[Row]:
    frozen = ["propagate_vlasov_acceleration=0", "propagate_vlasov_translation=0", *velocity_mesh(1, 2e5)]
    frozen.append("bailout.velocity_space_wall_block_margin=0")
    workload = WHOLE_STEP.with_shape((32, 32, 32)).with_keys(*frozen).with_steps(bench.steps)
    yield from speeds("Field solver with the Hall term, 32³ cells", FIELDS, *bench.versus(workload), 2)


def tenfold(bench: Bench) -> Iterator[Row]:
    workload = WHOLE_STEP.with_steps(bench.steps)
    small, large = bench.alternate(ours(workload), ours(workload.scaled(10)))
    yield Row("Time a cell, ten times the cells over `bench_step`", ratios(STEP, small, large), "×", ("≤", 1.2))
    for runs in (large, [ours(workload.scaled(10), ranks=2)()]):
        share = runs[0].f_bytes / runs[0].ranks / MB
        label = f"Peak memory a rank, ten times the cells, {runs[0].ranks} rank(s) with {share:,.0f} MB of f each"
        yield Row(label, [run.peak_bytes / MB for run in runs], " MB", ("≤", 2 * share + 300))


def seconds_to_first_step(cache: Path) -> float:
    """Of `vlasiator-py run` with an output: its whole time for one step, less that step."""
    from vlasiator_py.storage.reader import StoreReader

    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "out.zarr")
        command = [sys.executable, "-m", "vlasiator_py", "run", WHOLE_STEP.name, "--backend", "cpu", "-o", str(output)]
        command += ["--set", "gridbuilder.timestep_max=1"]
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True, env=os.environ | {"VLASIATOR_PY_CACHE": str(cache)})
        seconds = time.perf_counter() - began
        return seconds - next(
            row["max"] for row in StoreReader(output).summaries[-1]["timers"] if row["path"] == [STEP]
        )


def start(bench: Bench) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as cache:
        yield Row("Start to first step, cold cache", [seconds_to_first_step(Path(cache))], " s", ("<", 60))
        warm = [seconds_to_first_step(Path(cache)) for _ in range(bench.repeats)]
        yield Row("Start to first step, warm cache", warm, " s", ("<", 3))


def write_rate() -> float:
    """In MB of f a second of I/O, with a snapshot of all of f at every step, into the temporary folder."""
    case = WHOLE_STEP.with_steps(2).case()
    case = dataclasses.replace(case, streams=[vp.Stream("all", vp.Every(steps=1), f_stride=1)])
    simulation = vp.Simulation(case, backend="cpu", threads=1, quiet=True)
    with tempfile.TemporaryDirectory() as folder:
        simulation.run(Path(folder, "out.zarr"))
    written = 3 * BYTES_A_VALUE * simulation.phase_space_cells / 2
    return written / MB / simulation.timers.seconds[IO,]


def transient_megabytes() -> float:
    """The most that any of three steady steps holds in arrays beyond what it starts with."""
    simulation = vp.Simulation(WHOLE_STEP.case(), backend="cpu", threads=1, quiet=True)
    simulation.advance(4)
    peaks = []
    for _ in range(3):
        tracemalloc.start()
        simulation.advance()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    return max(peaks) / MB


def apart(function: Callable[[], float]) -> float:
    """In a new process: this one must stay small, since a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function).result()


def write(bench: Bench) -> Iterator[Row]:
    yield Row("Writing f of every cell, 1 rank", [apart(write_rate) for _ in range(bench.repeats)], " MB/s", ("≥", 200))


def allocations(bench: Bench) -> Iterator[Row]:
    yield Row("Allocated within a steady step (the limit is 1% of f)", [apart(transient_megabytes)], " MB", ("≤", 1.6))


MEASURES = {
    measure.__name__.replace("_", "-"): measure
    for group in (
        (accelerate, accelerate_scaling, one_cell),
        (step, step_threads, step_ranks, avx2, translation_ranks, fields, tenfold),
        (start, write, allocations),
    )
    for measure in group
}


def show(row: Row) -> bool:
    """Print the row unless it has no values; return whether it misses its target."""
    if not row.values:
        return False
    spread, target, missed = Spread.of(row.values), "", False
    if row.target:
        sign, limit = row.target
        missed = not _TESTS[sign](spread.median, limit)
        target = f"{sign} {limit:.4g}{row.unit}: {'**missed**' if missed else 'met'}"
    click.echo(f"| {row.label} | {spread.text(',.0f' if spread.median >= 100 else '.3g')}{row.unit} | {target} |")
    return missed


_BINARY = click.Path(exists=True, dir_okay=False, executable=True, path_type=Path)


@click.command(help=__doc__)
@click.argument("measures", nargs=-1, type=click.Choice(list(MEASURES)))
@click.option("--vlasiator", type=_BINARY, help="Vlasiator's fastest build for this machine.")
@click.option("--vlasiator-avx2", type=_BINARY, help="Vlasiator built for AVX2.")
@click.option("--repeats", type=click.IntRange(min=1), default=3, show_default=True)
@click.option("--steps", type=click.IntRange(min=1), default=3, show_default=True, help="Of each run of bench_step.")
def main(measures: tuple[str, ...], **options: object) -> None:
    bench, missed = Bench(**options), False  # type: ignore[arg-type]
    ours(WHOLE_STEP.warm_up(), threads=2)()
    ours(WHOLE_STEP.warm_up(), ranks=2)()
    click.echo("| Measure | Median (range) | Target |\n|---|---|---|")
    for name in measures or MEASURES:
        for row in MEASURES[name](bench):
            missed |= show(row)
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
