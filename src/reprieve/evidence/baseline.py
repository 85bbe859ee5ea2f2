"""The default performance gate: a baseline that follows a series, and a tolerance that follows its noise."""

from collections import deque
from itertools import pairwise
from statistics import median
from typing import NamedTuple, Protocol

_WINDOW, _NOISE_WINDOW, _FIRST_LEVEL = 30, 100, 10
_SIGMAS, _SIGMAS_OF_DRIFT, _SIGMAS_OF_A_SPIKE = 3, 2, 25
_SIGMA_PER_MAD = 1.4826  # for normal noise
_ERROR_PER_STEP = 1.2  # 0.71 for independent noise; the rest is for a level that wanders
_USUAL_SPIKES, _WORST_SPIKE, _SPIKE_MARGIN = 5, 0.25, 1.25
LASTING = 3  # alarms in a row that are a change of level, and never noise


class Threshold(NamedTuple):
    """A baseline, and how far from it a value may lie."""

    baseline: float
    tolerance: float  # a share of the baseline
    sign: int  # 1 where higher values are worse, and -1 where lower ones are

    @property
    def limit(self) -> float:
        share = self.sign * self.tolerance
        if not self.baseline:
            return share
        return self.baseline * (1 + (share if self.baseline > 0 else -share))

    def fails(self, value: float) -> bool:
        return self.sign * value > self.sign * self.limit

    def loss(self, value: float) -> float:
        """How much worse than the baseline, as a share of it."""
        return self.sign * (value - self.baseline) / (abs(self.baseline) or 1)


class Pin(NamedTuple):
    """A baseline that a person has fixed."""

    value: float
    tolerance: float | None = None
    tolerance_after_merge: float | None = None

    def tolerance_or(self, default: float, *, after_merge: bool) -> float:
        return (self.tolerance_after_merge if after_merge else self.tolerance) or default


class Baseline(Protocol):
    """It is given a main branch's values, oldest first."""

    pin: Pin | None

    def add(self, value: float, time: float) -> None: ...

    def accept(self, level: float) -> None: ...

    def gate(self, time: float, *, after_merge: bool) -> Threshold | None:
        """None while there is too little history."""

    def is_known(self, value: float, gate: Threshold) -> bool:
        """Whether the main branch already has the regression that `value` shows."""

    def drift(self) -> Threshold | None:
        """The last accepted level, if the baseline has crept past its limit."""


class _Noise:
    """Of a series, as shares of its level."""

    def __init__(self) -> None:
        self._errors: deque[float] = deque(maxlen=_NOISE_WINDOW)  # of ordinary values, against the baseline
        self._steps: deque[float] = deque(maxlen=_NOISE_WINDOW)  # between those
        self._spikes: deque[float] = deque(maxlen=_NOISE_WINDOW)  # before each, or 0

    def add(self, error: float, step: float, spike: float = 0) -> None:
        self._errors.append(abs(error))
        self._steps.append(abs(step))
        self._spikes.append(spike)

    def sigma(self) -> float:
        if not self._errors:
            return 0
        # A gain or a trend leaves the baseline behind, which is no noise; steps do not show it.
        size = min(median(self._errors), _ERROR_PER_STEP * median(self._steps))
        return _SIGMA_PER_MAD * size * (1 + 3 / len(self._errors))  # few values tend to understate it

    def spike(self) -> float:
        """For series with a heavy tail or two modes."""
        return sorted(self._spikes)[-_USUAL_SPIKES] if len(self._spikes) >= _USUAL_SPIKES else 0


class NoiseBaseline:
    """The default rule, whose tolerance follows the series' own noise."""

    def __init__(self, sign: int, min_change: float, min_history: int) -> None:
        self.pin: Pin | None = None
        self._sign = sign
        self._min_change = min_change
        self._min_history = min_history
        self._window: deque[float] = deque(maxlen=max(_WINDOW, min_history))
        self._noise = _Noise()
        self._strays: deque[float] = deque(maxlen=_WINDOW)  # the latest values, while all are worse than the noise
        self._first: list[float] = []
        self._accepted: float | None = None

    def add(self, value: float, time: float) -> None:
        if level := self._level():
            is_near = not self.pin and level.loss(value) < self._least(level)  # as most are, so no more is asked
            if not is_near and self._gate(level, allows_spikes=False).fails(value):
                self._strays.append(value)
                return
            spike = max(map(level.loss, self._strays), default=0) if len(self._strays) < LASTING else 0
            # On a quiet series a great spike is a break that was reverted.
            is_mild = spike <= _WORST_SPIKE or spike <= _SIGMAS_OF_A_SPIKE * self._noise.sigma() or not level.baseline
            self._noise.add(level.loss(value), level.loss(value) - level.loss(self._window[-1]), spike * is_mild)
        self._strays.clear()
        self._window.append(value)
        if len(self._first) < _FIRST_LEVEL:
            self._first.append(value)
        if not level and (first := self._level()):
            for before, after in pairwise(map(first.loss, self._window)):
                self._noise.add(after, after - before)

    def accept(self, level: float) -> None:
        self._accepted = level
        self._strays.clear()
        self._window.clear()
        self._window.append(level)

    def gate(self, time: float, *, after_merge: bool) -> Threshold | None:
        level = self._level() or (self.pin and Threshold(self.pin.value, 0, self._sign))
        return self._gate(level, allows_spikes=True, after_merge=after_merge) if level else None

    def is_known(self, value: float, gate: Threshold) -> bool:
        if not self._strays:
            return False
        level = Threshold(median(self._strays), 0, self._sign)
        return not level._replace(tolerance=self._tolerance(level)).fails(value)

    def drift(self) -> Threshold | None:
        if self.pin or (level := self._level()) is None:
            return None
        start = Threshold(median(self._first) if self._accepted is None else self._accepted, 0, self._sign)
        gate = start._replace(tolerance=max(self._least(start), _SIGMAS_OF_DRIFT * self._noise.sigma()))
        return gate if gate.fails(level.baseline) else None

    def _level(self) -> Threshold | None:
        has_level = self._accepted is not None or len(self._window) >= self._min_history
        return Threshold(median(self._window), 0, self._sign) if has_level else None

    def _least(self, level: Threshold) -> float:
        return self._min_change if level.baseline else 0

    def _tolerance(self, level: Threshold) -> float:
        return max(self._least(level), _SIGMAS * self._noise.sigma())

    def _gate(self, level: Threshold, *, allows_spikes: bool, after_merge: bool = True) -> Threshold:
        tolerance = self._tolerance(level)
        if len(self._strays) >= LASTING and not self.pin:
            # Or one lucky value would end a regression that lies near the limit.
            tolerance = max(self._least(level), min(tolerance, level.loss(median(self._strays)) / 2))
        elif allows_spikes:
            tolerance = max(tolerance, _SPIKE_MARGIN * self._noise.spike())
        if self.pin:
            return Threshold(self.pin.value, self.pin.tolerance_or(tolerance, after_merge=after_merge), self._sign)
        return level._replace(tolerance=tolerance)
