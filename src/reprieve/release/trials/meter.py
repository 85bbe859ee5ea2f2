"""What is left of a sweep's budget."""

import time
from collections.abc import Mapping

from reprieve.config.values import Budget
from reprieve.runners.watch import Deadline

# For the trials and for the rehearsal, however long all before them took; or a slow import would stop all progress.
_LEAST_SHARE, _REHEARSALS_LEAST_SECONDS = 0.5, 60


class Meter:
    """Time on the clock runs out by itself. Time on GPUs runs out as jobs are charged for it."""

    def __init__(self, budget: Budget) -> None:
        self.total, self.is_gpu_time = budget
        self._balance = budget.seconds
        self._start = time.monotonic()

    def cost(self, seconds: float, gpus: int) -> float:
        return seconds * gpus if self.is_gpu_time else seconds

    def left(self, gpus: int = 1) -> float:
        """The seconds for which a job with so many GPUs could still run."""
        return self._balance / gpus if self.is_gpu_time else self._balance - (time.monotonic() - self._start)

    def charge(self, seconds: float, gpus: int) -> None:
        if self.is_gpu_time:
            self._balance -= seconds * gpus

    def top_up(self, least: float) -> None:
        """For a step that must get its turn, however long the ones before it took."""
        self._balance += max(0, least - self.left())

    def top_up_for_trials(self) -> None:
        self.top_up(self.total * _LEAST_SHARE)

    def top_up_for_rehearsal(self) -> None:
        self.top_up(max(self.total * _LEAST_SHARE, _REHEARSALS_LEAST_SECONDS))

    def deadline(self, seconds: float, patience: Mapping[str, float] | None = None) -> Deadline:
        return Deadline(time.monotonic() + seconds, {} if patience is None else patience, seconds, not self.is_gpu_time)
