"""The timers of all ranks as rows of JSON values, and as a table."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from vlasiator_py.core.timers import COMPILATION, COPIES, IO, MPI_WAIT, Timers

_APART = (COMPILATION, COPIES, MPI_WAIT, IO)
_ANYWHERE = "in all phases"
_RATED = {("step",), ("step", "translation"), ("step", "acceleration")}


def own_times(timers: Timers) -> dict[tuple[str, ...], tuple[int, float, float]]:
    """Calls, seconds and device seconds by phase, parents first, then the sums of the phases that occur anywhere."""
    timers.flush()
    times = {path: (n, timers.seconds[path], timers.device_seconds[path]) for path, n in timers.calls.items()}
    for name in _APART:
        parts = [row for path, row in times.items() if path[-1] == name and name not in path[:-1]]
        calls, seconds, device = map(sum, zip((0, 0.0, 0.0), *parts, strict=True))
        times[_ANYWHERE, name] = int(calls), seconds, device
    return times


def timer_rows(ranks: Sequence[Mapping[tuple[str, ...], tuple[int, float, float]]], cells: int) -> list[dict[str, Any]]:
    """One row a phase from every rank's `own_times`; `cells` is the run's count of phase-space cells."""
    order: dict[tuple[str, ...], int] = defaultdict(lambda: len(order))
    paths = dict.fromkeys(path for rank in ranks for path in rank)
    keys = {path: [path[0] == _ANYWHERE, *(order[path[: n + 1]] for n in range(len(path)))] for path in paths}
    rows = []
    for path in sorted(paths, key=keys.__getitem__):
        calls, seconds, device = zip(*(rank.get(path, (0, 0.0, 0.0)) for rank in ranks), strict=True)
        rate = cells / max(seconds) if path in _RATED and max(seconds) > 0 else None
        spread = {"min": min(seconds), "mean": sum(seconds) / len(ranks), "max": max(seconds)}
        rows.append(
            {"path": list(path), "calls": max(calls), **spread, "device": max(device), "cells_per_second": rate}
        )
    return rows


def format_timers(rows: Sequence[Mapping[str, Any]]) -> str:
    """The rows as text. Times are in seconds, the least and the most over the ranks; a phase includes its parts."""
    on_device = any(row["device"] for row in rows)
    lines = [
        f"{'phase':<32}{'calls':>8}{'min s':>10}{'max s':>10}{'GPU s' * on_device:>{10 * on_device}}{'cells/s':>10}"
    ]
    for row in rows:
        if row["path"] == [_ANYWHERE, _APART[0]]:
            lines.append(_ANYWHERE)
        label = "  " * (len(row["path"]) - 1) + row["path"][-1]
        line = f"{label:<32}{row['calls']:>8}{row['min']:>10.3f}{row['max']:>10.3f}"
        line += f"{row['device']:>10.3f}" * on_device
        lines.append(line + (f"{row['cells_per_second']:>10.2e}" if row["cells_per_second"] else ""))
    return "\n".join(lines)
