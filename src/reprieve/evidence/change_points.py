"""Where a series changed its level, by PELT from the library ruptures."""

from collections.abc import Sequence
from importlib.util import find_spec
from itertools import pairwise
from math import log
from statistics import median
from typing import NamedTuple

_SHORTEST = 3  # values at one level
_PENALTY = 10  # times the logarithm of the length; well above BIC's 2, as real noise is not independent
_SIGMA_PER_STEP = 1.048  # from the median step between neighbours, for normal noise


class ChangePoint(NamedTuple):
    """Where a series moved from one level to another."""

    position: int  # of the first value at the new level
    before: float
    after: float

    @property
    def size(self) -> float:
        return (self.after - self.before) / (abs(self.before) or 1)


def can_find_changes() -> bool:
    return find_spec("ruptures") is not None


def find_changes(values: Sequence[float], least: float) -> list[ChangePoint]:
    """Those of at least the share `least`."""
    if len(values) < 2 * _SHORTEST or min(values) == max(values):
        return []
    import numpy
    from ruptures import KernelCPD

    centre = median(values)
    noise = _SIGMA_PER_STEP * median(abs(after - before) for before, after in pairwise(values))
    noise = max(noise, least * abs(centre) / 10) or (max(values) - min(values)) / 100
    # A running median drops spikes, which least squares would take for changes, and leaves steps where they are.
    starts = (min(max(index - 2, 0), len(values) - 5) for index in range(len(values)))
    signal = numpy.array([(median(values[start : start + 5]) - centre) / noise for start in starts])
    search = KernelCPD("linear", min_size=_SHORTEST).fit(signal)
    edges = [0, *map(int, search.predict(pen=_PENALTY * log(len(values))))]
    while True:
        levels = [median(values[start:end]) for start, end in pairwise(edges)]
        changes = [ChangePoint(edge, *pair) for edge, pair in zip(edges[1:], pairwise(levels), strict=False)]
        smallest = min(changes, key=lambda change: abs(change.size), default=None)
        if smallest is None or abs(smallest.size) >= least:
            return changes
        edges.remove(smallest.position)
