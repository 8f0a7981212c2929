"""Accounts that many threads add to, with sums that do not depend on their order."""

import numpy as np

from vlasiator_py.backends.cuda.pool import CudaPool
from vlasiator_py.backends.cuda.sources import constant
from vlasiator_py.backends.cuda.structs import teams_for
from vlasiator_py.core.arrays import DeviceArray


def open_accounts(backend: CudaPool, count: int) -> DeviceArray:
    """This many accounts at zero. They are valid until the next call."""
    return backend.device.fill_bytes(backend.scratch("accounts", (count, constant("BINS")), np.uint64), 0)


def close_accounts(backend: CudaPool, accounts: DeviceArray) -> DeviceArray:
    """float64: their sums."""
    totals = backend.empty(len(accounts), np.float64)
    backend.launch("close_accounts", teams_for(len(accounts)), accounts, len(accounts), totals)
    return totals
