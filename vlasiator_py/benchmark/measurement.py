"""What one run of either code gives, and the spread over several."""

import resource
import statistics
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from vlasiator_py.benchmark.workload import BYTES_A_VALUE

STEP, TRANSLATION, ACCELERATION, FIELDS = PHASES = ("step", "translation", "acceleration", "fields")
RSS_UNIT = 1 if sys.platform == "darwin" else 1024
"""The bytes in a unit of ru_maxrss."""


def peak_resident_bytes() -> int:
    """Of this process, so far."""
    return RSS_UNIT * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """The time loop of one run, without its start. Counts are sums over the ranks and the steps."""

    ranks: int
    threads: int
    steps: int
    spatial_cells: int
    phase_space_cells: int
    seconds: dict[str, float]
    """By phase, on the slowest rank."""
    peak_bytes: int
    """Resident on the host, in the largest rank."""
    backend: str = ""
    copy_bandwidth: float | None = None
    """In bytes a second, read plus written, with every rank and thread copying at once."""
    device_seconds: dict[str, float] = field(default_factory=dict)
    """By phase: the time in which the GPU was at work."""
    device_bytes: int | None = None

    @property
    def f_bytes(self) -> float:
        """The mean size of f."""
        return BYTES_A_VALUE * self.phase_space_cells / self.steps

    def rate(self, phase: str) -> float:
        """Phase-space cells a second; for the fields, spatial cells."""
        return (self.spatial_cells if phase == FIELDS else self.phase_space_cells) / self.seconds[phase]


class Spread(NamedTuple):
    """Of one figure over repeated runs."""

    median: float
    least: float
    most: float

    @classmethod
    def of(cls, values: Iterable[float]) -> "Spread":
        ordered = sorted(values)
        return cls(statistics.median(ordered), ordered[0], ordered[-1])

    def text(self, form: str = ".3g") -> str:
        """The median, and the range if there is one."""
        limits = f" ({self.least:{form}} to {self.most:{form}})" if self.least < self.most else ""
        return f"{self.median:{form}}{limits}"
