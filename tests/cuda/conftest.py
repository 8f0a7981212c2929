"""The tests here run in the emulator, and on a GPU if there is one.

This folder must not become a package: it would hide NVIDIA's `cuda`, which CuPy imports.
"""

import pytest


@pytest.fixture(params=["emulator", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    """A name for `open_backend`."""
    return request.param
