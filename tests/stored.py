"""The history's records, made without a history, for the rules that read them."""

from itertools import count

from reprieve.history.queries import FailedAttempt, StoredReport, StoredResult
from reprieve.history.schema import FAILED
from reprieve.results.outcomes import Failure

_numbers = count(1)


def stored_report(**fields):
    """By default an ordinary run of one test on main."""
    number = next(_numbers)
    usual = {
        **dict.fromkeys(("source", "host", "problem")),
        "id": number,
        "identity": f"report {number}",
        "time": number,
        "branch": "main",
        "platform": "",
        "platforms": "",
        **dict.fromkeys(("is_trial", "is_dirty", "is_pruned", "only_measures"), False),
        "passed": 1,
        "failed": 0,
        "skipped": 0,
        "flaky": 0,
    }
    return StoredReport(**usual | fields)


def stored_result(outcome, error=None, *, xfail=None, is_collateral=False, **of_its_report):
    return StoredResult(
        report=stored_report(**of_its_report),
        outcome=outcome,
        xfail=xfail,
        is_collateral=is_collateral,
        seconds=0.1,
        failure=error and failure(error),
    )


def failed_attempt(report, test, error, *, position=0, outcome=FAILED, result=FAILED, culprit=None):
    return FailedAttempt(
        report=report,
        position=position,
        test=test,
        is_node_id=True,
        outcome=outcome,
        result=result,
        failure=failure(error),
        culprit=culprit,
    )


def failure(error):
    """From `TypeName: message`."""
    return Failure(*error.split(": ", 1))
