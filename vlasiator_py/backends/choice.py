"""The one place where a back end is chosen."""

from vlasiator_py.backends.interface import Backend, BackendName
from vlasiator_py.core.errors import InputError, require
from vlasiator_py.core.threads import Threads
from vlasiator_py.core.timers import Timers


def choose_backend(
    name: BackendName, threads: Threads, timers: Timers, device: int = 0, gpu_aware_mpi: bool = False
) -> Backend:
    """The back end `name`; "auto" is CUDA where it works, else the CPU. `device` wraps around the visible GPUs."""
    require(name in ("auto", "cpu", "cuda"), f"the back end is 'auto', 'cpu' or 'cuda', not {name!r}")
    if name != "cpu":
        from vlasiator_py.backends.cuda.backend import open_cuda_backend

        try:
            return open_cuda_backend(timers, device, gpu_aware_mpi)
        except InputError:
            if name == "cuda":
                raise
    from vlasiator_py.backends.cpu.backend import CpuBackend

    return CpuBackend(timers, threads)
