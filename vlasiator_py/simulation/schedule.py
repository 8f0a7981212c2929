"""When things happen: one idea for callbacks, output streams, diagnostics and checkpoints."""

import math
from dataclasses import dataclass

from vlasiator_py.core.errors import require

TIME_EPSILON = 1e-12
"""Relative: a sum of steps may fall this far short of the time that it stands for."""


@dataclass(frozen=True, kw_only=True)
class Every:
    """Due every so many `steps`, seconds of simulated `time` or seconds of `wall_time`, whichever are given.

    dt is never shortened to hit a time: the first step at or past each multiple counts. With none, it is never due.
    """

    steps: int | None = None
    time: float | None = None
    wall_time: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require(value is None or 0 < value < math.inf, f"Every: {name} must be positive, not {value}")
