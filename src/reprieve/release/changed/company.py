"""Which unchanged tests run beside the changed ones, and in which order."""

import random
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from itertools import chain, zip_longest

from reprieve.release.changed.sharing import HANG_FACTOR
from reprieve.waivers.ids import file_of, lineage

_MOST_NEIGHBOURS = 300  # in one trial


class Seat(Enum):
    """The places in which a changed test has to pass. The value is for a sentence."""

    ALONE = "alone"
    LAST = "after its neighbours"
    FIRST = "before its neighbours"


class Neighbours:
    """Those that fail, crash or are slow for reasons of their own are dropped as that shows."""

    def __init__(self, by_file: Mapping[str, Sequence[str]], order: Sequence[str], chance: random.Random) -> None:
        self.dropped: set[str] = set()
        self.suspected: set[str] = set()  # they failed or hung, and whose fault that is is not known yet
        self.broken: set[str] = set()  # dropped, although they pass at the fork point
        self.seconds: dict[str, float] = {}  # of each that has run
        self._by_file = by_file
        self._place = {test: index for index, test in enumerate(order)}
        self._chance = chance

    def is_fit(self, test: str) -> bool:
        return test not in self.dropped and test not in self.suspected

    def unexplained_beside(self, test: str) -> set[str]:
        unexplained = self.suspected - self.dropped
        return unexplained and unexplained.intersection(self._by_file.get(file_of(test), ()))

    def broken_beside(self, test: str) -> set[str]:
        return self.broken and self.broken.intersection(self._by_file.get(file_of(test), ()))

    def note_cut(self, test: str, seconds: float, of_the_trial: float) -> None:
        """It was running when a trial was cut off. If it was quick before, a changed test may have made it hang."""
        if seconds <= of_the_trial / 2:
            return
        if test not in self.seconds:
            self.dropped.add(test)
        elif seconds > HANG_FACTOR * self.seconds[test]:
            self.suspected.add(test)

    def of(self, tests: Iterable[str]) -> list[str]:
        """Nearest first, with each of their files taking turns."""
        each = (self._by_file.get(file, ()) for file in dict.fromkeys(map(file_of, tests)))
        return [one for one in dict.fromkeys(chain(*zip_longest(*each))) if one and self.is_fit(one)]

    def as_collected(self, tests: Iterable[str]) -> list[str]:
        return sorted(tests, key=self._place.__getitem__)

    def order(self, tests: Sequence[str], seat: Seat | None, seconds: float) -> list[str]:
        """`tests` with as many neighbours as take `seconds`. With no seat, all are shuffled."""
        near, own = self.of(tests), self.as_collected(tests)
        if seat is None:
            self._chance.shuffle(near)
            return self._shuffled([*self._that_fit(near, seconds), *own])
        if seat is Seat.FIRST:  # that trial has to reach its end, so it takes no chance on slow strangers
            near = [one for one in near if one in self.seconds] or near
        places = {file_of(test): self._place[test] for test in own}
        near.sort(key=lambda one: abs(self._place[one] - places.get(file_of(one), -len(self._place))))
        company = self.as_collected(self._that_fit(near, seconds))
        return [*company, *own] if seat is Seat.LAST else [*reversed(own), *company]

    def _that_fit(self, tests: list[str], seconds: float) -> list[str]:
        usual, found = sum(self.seconds.values()) / (len(self.seconds) or 1), []
        for test in tests:
            if (cost := self.seconds.get(test, usual)) <= seconds:
                found.append(test)
                seconds -= cost
        return found[:_MOST_NEIGHBOURS]

    def _shuffled(self, tests: list[str]) -> list[str]:
        """A file's or a class's tests stay together, so that their fixtures are set up once."""
        paths = {test: lineage(test)[::-1] for test in tests}
        lots = {node: self._chance.random() for node in sorted(set(chain(*paths.values())))}
        return sorted(tests, key=lambda test: [lots[node] for node in paths[test]])
