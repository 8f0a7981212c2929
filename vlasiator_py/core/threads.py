"""The threads of one rank."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")


class Threads:
    """Runs compiled kernels, which release the GIL, side by side. The calling thread is thread 0."""

    def __init__(self, count: int = 1) -> None:
        self.count = count
        self._pool = ThreadPoolExecutor(max(count - 1, 1), thread_name_prefix="vlasiator-py")

    def run(self, work: Callable[[int], Result], count: int | None = None) -> list[Result]:
        """Call work(thread) on the first `count` threads, by default all, and return the results in that order."""
        others = [self._pool.submit(work, thread) for thread in range(1, min(count or self.count, self.count))]
        try:
            first = work(0)
        finally:
            rest = [other.result() for other in others]
        return [first, *rest]
