"""The three ways in which the tests run a kernel."""

import pytest

from vlasiator_py.backends.choice import choose_backend
from vlasiator_py.core.errors import InputError
from vlasiator_py.core.threads import Threads
from vlasiator_py.core.timers import Timers

BACKENDS = ["cpu", "emulator", pytest.param("cuda", marks=pytest.mark.gpu)]


def open_backend(name, threads=1, timers=None):
    timers = timers or Timers()
    if name == "emulator":
        from support.emulator import emulated_backend

        return emulated_backend(timers)
    try:
        return choose_backend(name, Threads(threads), timers)
    except InputError as error:
        pytest.skip(str(error))
