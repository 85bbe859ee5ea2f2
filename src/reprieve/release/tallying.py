"""From a test's counted runs to its place in the release rule's rounds."""

from itertools import groupby
from operator import attrgetter

from reprieve.evidence.release import ReleaseRule, Tally
from reprieve.history.queries import StoredReport, StoredResult
from reprieve.history.reproductions import Dependence, Reproduction
from reprieve.release.counting import CountedRun, EvidenceFilter
from reprieve.release.standing import Company, Proof


class Tallier:
    """`tally` takes the runs up to the last failure, which all setups share, and `advance` one setup's passes since."""

    def __init__(self, rule: ReleaseRule, evidence: EvidenceFilter) -> None:
        self._rule = rule
        self._filter = evidence

    def tally(self, runs: list[CountedRun]) -> Tally:
        tally, failed_on = Tally(), None
        for passed, spell in groupby(runs, attrgetter("passed")):
            results = [run.result for run in spell]
            if passed:
                tally = self._after_passes(tally, results, failed_on)
                continue
            for _ in results:
                tally = self._rule.after_failure(tally)
            failed_on = results[-1].report
        return tally

    def _after_passes(self, tally: Tally, passes: list[StoredResult], failed_on: StoredReport | None) -> Tally:
        # Asking git is slow, and matters only at the start of a broken test's streak.
        first = passes[: self._rule.streak_after_a_fix] if tally.was_broken else []
        on_new_code = not failed_on or all(self._filter.differ(failed_on, one.report) for one in first)
        return tally.after_passes(len(passes), on_new_code=on_new_code)

    def advance(self, proof: Proof, passes: list[StoredResult], failed_on: StoredReport | None) -> Proof:
        in_company = [one for one in passes if one.report.has_company or not one.report.is_trial]
        if proof.company and proof.company.tests:  # without its polluters a pass says nothing
            passes = in_company
        tally = self._after_passes(proof.tally, passes, failed_on)
        on_new_code = bool(failed_on and tally.was_broken and self._filter.differ(failed_on, None))
        lacks_company = proof.company is not None and not in_company
        return proof._replace(
            tally=tally,
            route=None if lacks_company else self._rule.route(tally),
            runs_left=max(self._rule.runs_left(tally, on_new_code=on_new_code), int(lacks_company)),
            lacks_company=lacks_company,
            has_ordinary_pass=any(not one.report.is_trial for one in passes),
        )


def company_of(failed: list[StoredResult], reproduction: Reproduction | None) -> Company | None:
    if reproduction and reproduction.kind is Dependence.POLLUTED:
        return Company(reproduction.tests)
    for result in reversed(failed):
        if result.report.is_trial and not result.report.has_company:
            return None  # it has since failed without
        if not result.report.is_trial:
            is_first = result.position is None or result.process is None or result.position == result.process
            return None if is_first else Company((), result.report.id, result.process or 0)
    return None
