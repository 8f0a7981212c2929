"""Running either code in processes of its own, so that each run's peak memory is its own."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from vlasiator_py.backends.interface import BackendName
from vlasiator_py.benchmark.measurement import RSS_UNIT, Measurement
from vlasiator_py.benchmark.phiprof import read_profiles
from vlasiator_py.benchmark.workload import Workload
from vlasiator_py.core.errors import InputError, RunError, require

_OUR_FOLDER = str(Path(sys.executable).parent)
_TAIL = 2000


def run_ours(
    workload: Workload,
    backend: BackendName = "cpu",
    threads: int | None = 1,
    ranks: int = 1,
    environment: Mapping[str, str] | None = None,
    copy: bool = True,
) -> Measurement:
    """One run of this program, with `environment` added to its own. `copy` also measures the copy bandwidth."""
    with tempfile.TemporaryDirectory(prefix="vlasiator-py-bench-") as folder:
        request = json.dumps([str(workload.write_cfg(Path(folder))), backend, threads, copy])
        launcher = _launcher(ranks, _OUR_FOLDER, *os.get_exec_path())
        command = [*launcher, sys.executable, "-m", "vlasiator_py.benchmark.worker", request]
        done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **(environment or {})})
    if done.returncode:
        kind = InputError if done.returncode == InputError.exit_status else RunError
        reason = done.stderr[-_TAIL:].strip().removeprefix("error: ") or f"ended with status {done.returncode}"
        raise kind(f"{workload.name}: {reason}")
    return Measurement(**json.loads(next(line for line in done.stdout.splitlines() if line.startswith("{"))))


def run_vlasiator(binary: Path, workload: Workload, threads: int = 1, ranks: int = 1) -> Measurement:
    """One run of Vlasiator, in a temporary folder. On several ranks it gets the first mpirun on the PATH."""
    case = workload.case()
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads), "PHIPROF_PRINTS": "full"}
    with tempfile.TemporaryDirectory(prefix="vlasiator-py-bench-") as name:
        folder = Path(name)
        launcher = _launcher(ranks, *os.get_exec_path(), _OUR_FOLDER)
        command = [*launcher, str(binary.absolute()), "--run_config", str(workload.write_cfg(folder))]
        peak_bytes, tail = _run_and_watch(command, folder, environment)
        profiles = [path.read_text(errors="replace") for path in folder.glob("phiprof_*.txt")]
    try:
        profile = read_profiles(profiles)
    except InputError as error:
        raise InputError(f"{binary}: {error}\n{tail}".strip()) from None
    require(
        profile.ranks == ranks,
        f"{binary} ran on {profile.ranks} rank(s), not {ranks}: put the mpirun of its MPI library first on the PATH",
    )
    return Measurement(
        ranks=ranks,
        threads=threads,
        steps=profile.steps,
        spatial_cells=case.grid.size * profile.steps,
        phase_space_cells=profile.phase_space_cells,
        seconds=profile.seconds,
        peak_bytes=peak_bytes,
    )


def _launcher(ranks: int, *folders: str) -> list[str]:
    if ranks == 1:
        return []
    mpirun = shutil.which("mpirun", path=os.pathsep.join(folders))
    require(mpirun, f"{ranks} ranks need mpirun: load the site's MPI, or install the `mpich` extra")
    return [str(Path(str(mpirun)).absolute()), "-n", str(ranks)]


def _run_and_watch(command: list[str], folder: Path, environment: Mapping[str, str]) -> tuple[int, str]:
    """The peak resident size of the command's largest process, and the end of what it printed."""
    log = folder / "output.txt"
    with log.open("wb") as output:
        try:
            process = subprocess.Popen(
                command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        except OSError as error:
            raise InputError(f"cannot run {command[0]}: {error.strerror}") from None
        try:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        finally:
            process.terminate()
    tail = log.read_text(errors="replace")[-_TAIL:].strip()
    if process.returncode:
        raise RunError(f"Vlasiator ended with status {process.returncode}:\n{tail}")
    return RSS_UNIT * usage.ru_maxrss, tail
