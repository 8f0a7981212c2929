"""Always-on timers for the phases of a run, and the timeline behind `--trace`."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

COMPILATION = "compilation"
COPIES = "host-device copies"
MPI_WAIT = "waiting on MPI"
IO = "I/O"


class Span(NamedTuple):
    """One stretch of the timeline, in seconds of time.perf_counter."""

    name: str
    start: float
    end: float
    on_device: bool


class Timers:
    """Seconds by phase on one rank.

    Phases nest, and are keyed by their path, such as ("step", "acceleration"). A phase's time includes its children's.
    """

    def __init__(self, keep_timeline: bool = False) -> None:
        self.seconds: dict[tuple[str, ...], float] = defaultdict(float)
        self.device_seconds: dict[tuple[str, ...], float] = defaultdict(float)
        self.calls: Counter[tuple[str, ...]] = Counter()
        self.timeline: list[Span] | None = [] if keep_timeline else None
        self.path: tuple[str, ...] = ()
        self.pending: list[Callable[[], None]] = []
        """Called by `flush`; a back end puts here what turns its recorded events into `add_device_span` calls."""

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Time the enclosed code as a child of the current phase."""
        parent, self.path = self.path, (*self.path, name)
        self.calls[self.path] += 1
        start = time.perf_counter()
        try:
            yield
        finally:
            end = time.perf_counter()
            self.seconds[self.path] += end - start
            self.path = parent
            if self.timeline is not None:
                self.timeline.append(Span(name, start, end, False))

    def add_device_span(self, path: tuple[str, ...], name: str, start: float, end: float) -> None:
        """Count a kernel that the phase `path` launched, timed by device events on the host's clock."""
        for depth in range(1, len(path) + 1):
            self.device_seconds[path[:depth]] += end - start
        if self.timeline is not None:
            self.timeline.append(Span(name, start, end, True))

    def flush(self) -> None:
        """Bring the device's times up to date."""
        for resolve in self.pending:
            resolve()
