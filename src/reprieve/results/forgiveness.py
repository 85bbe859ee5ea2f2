"""Whether a waiver forgives a failure. The plugin, triage, the gate and the pages all ask here."""

from reprieve.results.failure_text import MASK, mask, without_colour
from reprieve.results.inner_errors import chains_in
from reprieve.results.kinds import OF_THE_GATE, has_died
from reprieve.results.metrics import each_metric
from reprieve.results.outcomes import Failure
from reprieve.waivers.entry import SKIP, XFAIL, Entry
from reprieve.waivers.ids import holds


def forgives(line: Entry | None, failure: Failure) -> bool:
    """`line` is the one that wins for the test. Under SKIP the failure would not have happened at all."""
    if line is None or (failure.shared_by and not is_waived_whole(line, failure.shared_by)):
        return False
    if line.action != XFAIL:
        return line.action == SKIP
    # A process that hangs or dies takes other tests with it, which no XFAIL can prevent.
    if failure.timed_out or has_died(failure):
        return False
    return not line.match or is_named_by(line.match, failure)


def is_waived_whole(line: Entry, holder: str) -> bool:
    return not line.has_expression and any(holds(path, holder) for path in line.paths)


def is_named_by(match: str, failure: Failure) -> bool:
    """Whether this is the failure that a line's `match` was written for."""
    if failure.type in OF_THE_GATE:  # each line is one metric, and a waiver for one excuses no other
        return all(_has(Failure(kind, line).whole, match) for kind, line in each_metric(failure.type, failure.message))
    # In a group, one known error must not hide a new one beside it.
    return all(any(_has(error, match) for error in chain) for chain in chains_in(failure))


def _has(text: str, match: str) -> bool:
    # A match that was copied from a report has lost the message's colours, and a stored message its secrets.
    return match in text or match in without_colour(text) or (MASK in text and mask(match) in text)
