"""Reading the timer tables that Vlasiator leaves in phiprof_N.txt: one for each group of ranks with the same timers."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from vlasiator_py.benchmark.measurement import ACCELERATION, FIELDS, STEP, TRANSLATION
from vlasiator_py.core.errors import require

_TIMERS = {"Propagate": STEP, "Spatial-space": TRANSLATION, "Velocity-space": ACCELERATION, "Propagate Fields": FIELDS}
_GROUP = re.compile(r"Set of identical timers has (\d+) process")
_NUMBER = r" *(\d[\d.e+-]*) *"
_ROW = re.compile(
    rf"\| *(Propagate|Spatial-space|Velocity-space|Propagate Fields) *\|{_NUMBER}\|{_NUMBER}\|.*\|{_NUMBER}\w*Cells/s"
)


class Profile(NamedTuple):
    """The time loop of a Vlasiator run."""

    ranks: int
    steps: int
    phase_space_cells: int
    seconds: dict[str, float]
    """By phase: the mean over the ranks of the slowest group."""


def read_profiles(texts: Sequence[str]) -> Profile:
    """The tables of one run together. They give four digits, and so does the count of cells."""
    require(texts, "it left no phiprof_0.txt; it must be Vlasiator, built with -DPROFILE")
    groups = [_read_group(text) for text in texts]
    phases = dict.fromkeys(phase for group in groups for phase in group.seconds)
    return Profile(
        sum(group.ranks for group in groups),
        max(group.steps for group in groups),
        sum(group.phase_space_cells for group in groups),
        {phase: max(group.seconds.get(phase, 0.0) for group in groups) for phase in phases},
    )


def _read_group(text: str) -> Profile:
    rows = {_TIMERS[name]: [float(number) for number in numbers] for name, *numbers in _ROW.findall(text)}
    ranks = _GROUP.findall(text)
    require(ranks and STEP in rows, "its phiprof table has no timer 'Propagate': it stopped before its first step")
    steps, seconds, rate = rows[STEP]
    cells = round(int(ranks[0]) * rate * seconds)
    return Profile(int(ranks[0]), round(steps), cells, {phase: row[1] for phase, row in rows.items()})
