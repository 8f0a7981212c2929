"""The CUDA back end."""

from vlasiator_py.backends.interface import Backend
from vlasiator_py.core.errors import InputError
from vlasiator_py.core.timers import Timers


def open_cuda_backend(timers: Timers, device: int = 0, gpu_aware_mpi: bool = False) -> Backend:
    """The back end on GPU number `device`; an InputError says what is missing."""
    raise InputError("the CUDA back end needs CuPy: install the `cuda12` or the `cuda13` extra")
