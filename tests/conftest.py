"""Fixtures for every test folder."""

import pytest
from support.backends import BACKENDS, open_backend


@pytest.fixture(scope="session", params=BACKENDS)
def backend(request):
    """The CPU back end, the CUDA sources in the emulator, and the CUDA sources on a GPU if there is one."""
    return open_backend(request.param)
