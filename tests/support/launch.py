"""Running the command line and scripts as a user does, alone or under mpirun."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
MPIRUN = shutil.which("mpirun", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
ENVIRONMENT = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")])}


def python_command(*arguments, ranks=1):
    return [*([MPIRUN, "-n", str(ranks)] if ranks > 1 else []), sys.executable, *map(str, arguments)]


def python(*arguments, ranks=1, status=0, cwd=None):
    """Run Python, with `support` importable, and check its exit status unless that is None."""
    command = python_command(*arguments, ranks=ranks)
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=ENVIRONMENT, timeout=300)
    assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def cli(*arguments, **options):
    """Run vlasiator-py; the options are those of `python`."""
    return python("-m", "vlasiator_py", *arguments, **options)
