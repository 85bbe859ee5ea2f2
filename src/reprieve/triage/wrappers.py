"""Failures of the wrapper that say no more than that a test inside it has failed."""

from reprieve.history.queries import FailedAttempt, StoredReport
from reprieve.history.schema import EXPECTED, FAILED
from reprieve.waivers.wrapper import may_run, wrapped_entry

_PASSED_ON = "failure reported in unittests"  # its other messages are of a time limit, or of processes left behind


def without_echoes(errors: dict[StoredReport, list[FailedAttempt]]) -> dict[StoredReport, list[FailedAttempt]]:
    """Each inner report answers for one wrapper, since two entries may share a file."""
    failed = [one for own in errors.values() for one in own if one.result == FAILED and one.outcome != EXPECTED]
    wrappers = [one for one in failed if wrapped_entry(one.test)]
    if not wrappers:
        return errors
    candidates = {
        (wrapper.report, wrapper.test): [
            inner.report
            for inner in failed
            if inner.report != wrapper.report
            and (inner.report.stage, inner.report.platform) == (wrapper.report.stage, wrapper.report.platform)
            and (_PASSED_ON in wrapper.failure.message or inner.failure.type == "Crash")
            and may_run(wrapper.test, inner.test)
        ]
        for wrapper in wrappers
    }
    echoes, used = set(), set[StoredReport]()
    for wrapper, reports in sorted(candidates.items(), key=lambda pair: len(set(pair[1]))):
        if report := next((one for one in reports if one not in used), None):
            used.add(report)
            echoes.add(wrapper)
    return {report: [one for one in own if (report, one.test) not in echoes] for report, own in errors.items()}
