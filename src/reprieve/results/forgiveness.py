"""Whether a waiver forgives a failure. The plugin, triage, the gate and the pages all ask here."""

from reprieve.results.failure_text import without_colour
from reprieve.results.kinds import CRASH, OF_THE_GATE, Kinds
from reprieve.results.outcomes import Failure
from reprieve.waivers.entry import SKIP, XFAIL, Entry


def forgives(line: Entry | None, failure: Failure) -> bool:
    """`line` is the one that wins for the test. Under SKIP the failure would not have happened at all."""
    if line is None or line.action != XFAIL:
        return line is not None and line.action == SKIP
    # A process that hangs or dies takes other tests with it, which no XFAIL can prevent.
    has_died = failure.type in ("Crash", "") and Kinds().of(failure) == CRASH
    if failure.timed_out or has_died:
        return False
    return not line.match or is_named_by(line.match, failure)


def is_named_by(match: str, failure: Failure) -> bool:
    """Whether this is the failure that a line's `match` was written for."""
    texts = [failure.whole]
    if failure.type in OF_THE_GATE:  # each line is one metric, and a waiver for one excuses no other
        texts = [Failure(failure.type, line).whole for line in failure.message.split("\n")]
    # A match that was copied from a report has lost the message's colours.
    return all(match in text or match in without_colour(text) for text in texts)
