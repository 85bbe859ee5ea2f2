"""Where each test of a shared report ran: what trials need to replay a failure's company."""

from collections.abc import Set

from reprieve.sync.archive import SharedReport

Place = tuple[int, int, float | None]  # its position, that of its process's first attempt, and its seconds


def places_in(shared: SharedReport, roster: list[str], around: Set[str] | None) -> dict[str, Place]:
    """By test. Given `around`, only for the processes that ran one of those."""
    following = {one.test for one in shared.record.results if one.follows_others}
    if shared.order is None:
        return _guess(roster, following) if following else {}
    found: dict[str, Place] = {}
    first, milliseconds = 0, shared.order.milliseconds
    for indices in shared.order.places:
        # The first may have followed another test's retry.
        start = first + (bool(indices) and roster[indices[0]] in following)
        if around is None or not around.isdisjoint(map(roster.__getitem__, indices)):
            for position, index in enumerate(indices, start):
                found[roster[index]] = position, first, milliseconds[index] / 1000
        first = start + len(indices)
    return found


def _guess(roster: list[str], following: set[str]) -> dict[str, Place]:
    """The order has expired, so any test may have run before a failure."""
    order = [*(test for test in roster if test not in following), *sorted(following)]
    return {test: (position + (test in following), 0, None) for position, test in enumerate(order)}
