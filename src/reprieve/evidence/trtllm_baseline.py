"""TensorRT-LLM's performance gate: a fixed share off the best of the last 90 days."""

from collections import deque
from statistics import fmean, quantiles

from reprieve.evidence.baseline import Pin, Threshold

_DAY, _DAYS, _MOST_VALUES, _SMOOTHED_DAYS = 86400, 90, 5000, 3
_BEFORE_MERGE, _AFTER_MERGE = 0.10, 0.05


class TrtllmBaseline:
    """The rule `trtllm`."""

    def __init__(self, sign: int) -> None:
        self.pin: Pin | None = None
        self._sign = sign
        self._values: deque[tuple[float, float]] = deque(maxlen=_MOST_VALUES)
        self._accepted: float | None = None

    def add(self, value: float, time: float) -> None:
        self._values.append((time, value))

    def accept(self, level: float) -> None:
        """As its cut-off date does."""
        self._accepted = level
        self._values.clear()

    def gate(self, time: float, *, after_merge: bool) -> Threshold | None:
        tolerance = _AFTER_MERGE if after_merge else _BEFORE_MERGE
        if self.pin:
            return Threshold(self.pin.value, self.pin.tolerance_or(tolerance, after_merge=after_merge), self._sign)
        level = self._level(time) if self._values else self._accepted
        return None if level is None else Threshold(level, tolerance, self._sign)

    def is_known(self, value: float, gate: Threshold) -> bool:
        return bool(self._values) and gate.fails(self._values[-1][1])

    def drift(self) -> None:
        """It has no such warning."""

    def _level(self, time: float) -> float | None:
        days: dict[float, list[float]] = {}
        for moment, value in self._values:
            if moment >= time - _DAYS * _DAY:
                days.setdefault(moment // _DAY, []).append(value)
        means = list(map(fmean, days.values()))
        smoothed = [fmean(means[max(0, end - _SMOOTHED_DAYS) : end]) for end in range(1, len(means) + 1)]
        if len(smoothed) < 2:
            return next(iter(smoothed), None)
        return quantiles(smoothed, n=20, method="inclusive")[0 if self._sign > 0 else -1]
