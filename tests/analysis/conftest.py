import matplotlib
import numpy as np
import pytest
from click.testing import CliRunner
from support import synthetic
from support.launch import ROOT

from vlasiator_py.cli.main import commands

matplotlib.use("agg")


@pytest.fixture(scope="session")
def line(tmp_path_factory):
    """One periodic dimension, two wave periods, and f in every fourth cell."""
    path = tmp_path_factory.mktemp("line") / "line.zarr"
    return synthetic.write(path, (32, 1, 1), np.arange(17) / 2, with_f=range(0, 32, 4))


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    """Two dimensions and two species."""
    path, species = tmp_path_factory.mktemp("plane") / "plane.zarr", (synthetic.PROTON, synthetic.ALPHA)
    return synthetic.write(path, (24, 18, 1), (0, 0.5), species, with_f=(1, 100), streams=("bulk", "extra"))


@pytest.fixture(scope="session")
def cube(tmp_path_factory):
    """Three dimensions, open along y."""
    path = tmp_path_factory.mktemp("cube") / "cube.zarr"
    return synthetic.write(path, (20, 14, 12), (0, 0.5), periodic=(True, False, True), with_f=(7, 2000))


@pytest.fixture
def hall_wave():
    """The folder with a file that Vlasiator wrote."""
    folder = ROOT.parent / "shared/reference/fields/hall_wave_1d"
    if not folder.exists():
        pytest.skip("Vlasiator's results are not here")
    return folder


@pytest.fixture
def command():
    """Runs the command line in this process. An Error is raised, not printed."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run
