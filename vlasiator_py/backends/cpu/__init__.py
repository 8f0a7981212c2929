"""The CPU back end: Numba, explicit vector lanes, threads over cells."""
