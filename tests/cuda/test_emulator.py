"""The emulator finds the faults that it is there to find, and finds none in the kernels."""

import struct
import subprocess
import sys

import numpy as np
import pytest
from support.emulator import build, emulated_backend, run, sanitizer_environment
from support.launch import ENVIRONMENT
from support.workout import workout

from vlasiator_py.backends.cuda.sources import kernels
from vlasiator_py.core.timers import Timers

FAULTY = """
extern "C" void no_barrier(int* out) {
    __shared__ int value;
    if (threadIdx.x == 0) value = out[0];
    out[1 + threadIdx.x] = value;
}
extern "C" void partial_barrier(int* out) {
    if (threadIdx.x < 40) __syncthreads();
}
extern "C" void one_too_far(int* out) { out[2 + threadIdx.x] = 0; }
"""


def run_faulty(name, first=0, reverse=False, sanitize=False):
    out = np.full(65, first, np.int32)
    library = build(FAULTY, ("no_barrier", "partial_barrier", "one_too_far"), sanitize)
    run(library, name, 1, 64, [struct.pack("P", out.ctypes.data)], reverse)
    return out


def sanitized_python(*arguments):
    environment = ENVIRONMENT | sanitizer_environment()
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def digest():
    return workout(emulated_backend())


def test_the_reversed_order_shows_a_missing_barrier():
    assert (run_faulty("no_barrier", 1) == 1).all()
    assert not (run_faulty("no_barrier", 2, reverse=True) == 2).all()


def test_a_barrier_that_some_threads_miss_is_an_error_and_spoils_nothing():
    with pytest.raises(RuntimeError, match="not every thread came to a barrier"):
        run_faulty("partial_barrier")
    assert (run_faulty("no_barrier", 3) == 3).all()


def test_a_parameter_of_the_wrong_size_is_an_error():
    with pytest.raises(RuntimeError, match="size of a parameter"):
        run(build(FAULTY, ("no_barrier", "partial_barrier", "one_too_far")), "no_barrier", 1, 64, [b"1234"])


def test_the_sanitizer_shows_a_bad_index():
    code = f"import runpy; runpy.run_path({__file__!r})['run_faulty']('one_too_far', sanitize=True)"
    assert "heap-buffer-overflow" in sanitized_python("-c", code).stderr


def test_every_kernel_gives_the_same_bits_in_reversed_order(digest):
    timers = Timers(keep_timeline=True)
    assert workout(emulated_backend(timers, reverse=True)) == digest
    assert {span.name for span in timers.timeline if span.on_device} == set(kernels())


def test_every_kernel_is_clean_under_the_sanitizer(digest):
    done = sanitized_python("-m", "support.workout", "emulator")
    assert (done.returncode, done.stdout.strip()) == (0, digest), done.stderr
