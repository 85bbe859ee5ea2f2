"""Each swept line's decision, and the reason for it. It rests on the history, so short sweeps add up to a long one."""

from collections.abc import Mapping

from reprieve.evidence.release import Route
from reprieve.release.decision import LineDecision
from reprieve.release.gathering import decide_here, unheard_of
from reprieve.release.ledger import Ledger
from reprieve.release.parole import bar_to_parole, case_of, paroled_lines, relapse_of, sent_back
from reprieve.release.standing import Standing, describe_standing
from reprieve.release.sweep.budget import BudgetedSchedule
from reprieve.release.sweep.lines import Decision, SweptLine
from reprieve.release.trials.readings import Diagnosis, TrialRecord
from reprieve.results.causes import telling_line
from reprieve.text import counted
from reprieve.waivers.entry import SKIP
from reprieve.waivers.fields import is_on_parole

_NO_ROOM = "the budget has no room for its rehearsal"


class LineJudge:
    """Decides on the lines of one sweep, once its trials have ended and again after the rehearsal."""

    def __init__(self, ledger: Ledger, records: Mapping[str, TrialRecord], schedule: BudgetedSchedule) -> None:
        self._ledger = ledger
        self._records = records
        self._schedule = schedule

    def settle(self, waiver: SweptLine) -> None:
        line, standings = waiver.line, self._take_stock(waiver)
        if is_on_parole(line.comment) and line.action != SKIP and self._send_back(waiver):
            return
        decision = self._decide(waiver, standings)
        waiver.unprobed = [test for test in decision.proven if test not in waiver.tests]
        if decision.replacement is not None:
            waiver.freed, waiver.replacement = decision.freed, decision.replacement
            waiver.decision = Decision.NARROW if decision.replacement else Decision.RELEASE
            waiver.reason = why_freed(waiver, decision, self._ledger)
            return
        self._keep(waiver, standings, decision.obstacles)
        open_tests = [test for test, standing in standings.items() if not standing.route]
        causes = [self._schedule.why_out_of_reach(test) for test in open_tests if self._is_clean(test, standings[test])]
        if len(causes) == len(open_tests) and (cause := next(filter(None, causes), None)):
            self._try_parole(waiver, standings, cause)

    def object_to(self, waiver: SweptLine, objection: str) -> None:
        """The rehearsal has found fault with its edit."""
        self._take_stock(waiver)
        waiver.keep(objection)
        has_failed = any(self._records[test].first_failure for test in waiver.tests)
        if has_failed and is_on_parole(waiver.line.comment) and waiver.line.action != SKIP:
            waiver.decision, waiver.replacement = Decision.RELAPSE, [sent_back(waiver.line)]

    def do_without_rehearsal(self, waiver: SweptLine) -> None:
        """Parole stands in for a rehearsal, and so do the ordinary runs of a test under XFAIL."""
        standings = self._take_stock(waiver)
        if waiver.decision is Decision.PAROLE:
            return
        if waiver.line.action == SKIP:
            waiver.keep(f"it has its proof, but {_NO_ROOM}; `verify` has no budget")
            self._try_parole(waiver, standings, _NO_ROOM)
        elif not all(standings[test].is_in_ordinary_runs for test in waiver.freed if test in standings):
            waiver.keep(f"it has its proof, but {_NO_ROOM}; one pass in an ordinary run will do, once `ingest` has it")

    def _take_stock(self, waiver: SweptLine) -> dict[str, Standing]:
        standings = {test: self._ledger.standing(test, waiver.line) for test in waiver.tests}
        waiver.runs = sum(self._records[test].runs for test in standings)
        waiver.failures = sum(self._records[test].failures for test in standings)
        waiver.runs_needed = max(one.runs_left or int(not self._is_clean(test, one)) for test, one in standings.items())
        waiver.reproductions = [one.reproduction for one in standings.values() if one.reproduction]
        return standings

    def _is_clean(self, test: str, standing: Standing) -> bool:
        """Whether it has passed in this sweep, or needs no trial, and has done nothing else."""
        record = self._records[test]
        return not record.failures and not record.doubt and (record.runs > 0 or self._schedule.has_no_work(test))

    def _decide(self, waiver: SweptLine, standings: dict[str, Standing], *, on_parole: bool = False) -> LineDecision:
        line, is_clean = waiver.line, {test: self._is_clean(test, one) for test, one in standings.items()}
        # A test that is on its way gets no line of its own: the next sweep would only edit the list again.
        settled = {test for test, one in standings.items() if one.route or one.is_failing or self._records[test].doubt}
        is_one_entry = line.selection and self._ledger.project.dialect.is_literal
        return decide_here(
            line, self._ledger, is_clean, waiver.collected, None if is_one_entry else settled, on_parole=on_parole
        )

    def _send_back(self, waiver: SweptLine) -> bool:
        for test in waiver.tests:
            if failed := relapse_of(test, waiver.line, self._ledger):
                where = "a trial" if failed.report.is_trial else "an ordinary run"
                error = f": {telling_line(failed.failure)[:300]}" if failed.failure else ""
                waiver.decision, waiver.replacement = Decision.RELAPSE, [sent_back(waiver.line)]
                waiver.reason = f"it was on parole, and {test} failed in {where}{error}"
                return True
        return False

    def _try_parole(self, waiver: SweptLine, standings: dict[str, Standing], cause: str) -> None:
        line, clean = waiver.line, [one for test, one in standings.items() if self._is_clean(test, one)]
        if line.action != SKIP:
            how = "it is on parole" if is_on_parole(line.comment) else cause
            waiver.reason += f"; {how}, and its ordinary runs count once `ingest` has them"
            return
        if bar := next(filter(None, (bar_to_parole(case_of(one, self._ledger)) for one in clean)), None):
            waiver.reason += f"; {cause}, and it gets no parole: {bar}"
            return
        decision = self._decide(waiver, standings, on_parole=True)
        if decision.replacement is None:
            return
        waiver.decision, waiver.replacement = Decision.PAROLE, paroled_lines(line, decision, clean, self._ledger)
        waiver.freed = {test: dict.fromkeys(routes, Route.PAROLE) for test, routes in decision.freed.items()}
        probes = counted(min(one.clean_runs for one in clean), "clean run")
        forgiven = "its known failure" if waiver.replacement[0].match else "any error, since none is on record"
        waiver.reason = f"{probes}, but {cause}; XFAIL lets ordinary runs gather the evidence, and forgives {forgiven}"

    def _keep(self, waiver: SweptLine, standings: dict[str, Standing], obstacles: Mapping[str, str]) -> None:
        def urgency(test: str) -> tuple[bool, bool, bool, int]:
            standing, record = standings[test], self._records[test]
            is_failing = standing.is_failing or record.failures > 0
            return standing.is_failing and standing.is_changed, is_failing, bool(record.doubt), standing.runs_left

        test = max(standings, key=urgency)
        waiver.decision = Decision.CHANGED if urgency(test)[0] else Decision.KEEP
        hindrance = self._hindrance(test, standings[test], obstacles.get(test))
        waiver.lacks_only_runs = hindrance is None
        waiver.reason = hindrance or describe_standing(standings[test], self._ledger.rule)
        if len(standings) > 1:
            waiver.reason += f" ({test})"

    def _hindrance(self, test: str, standing: Standing, obstacle: str | None) -> str | None:
        """Why a line is kept, unless it is only short of runs."""
        record = self._records[test]
        # A trial that ran beside the failing one may have passed after it.
        has_failed_now = (
            record.failures and standing.failures and standing.failures[-1].report.time >= self._ledger.began
        )
        if standing.is_failing or has_failed_now:
            if record.doubt and not record.failures:
                return f"{record.doubt}; as far as is known, {why_failing(standing)}"
            return why_failing(standing, is_polluted=record.diagnosis is Diagnosis.POLLUTED)
        if record.first_failure:
            return f"the machine failed, which is no evidence: {record.first_failure.error[:300]}"
        if record.doubt:
            return record.doubt
        if obstacle:
            return f"it still fails on {obstacle}; if that is another kind of machine, give both their names"
        if standing.route and not self._is_clean(test, standing):
            return "its evidence is complete, but it needs one more run as things are now"
        if standing.route:
            return "it has its proof here, but other tests or platforms of this line have none"
        if not record.runs and not standing.clean_runs and not self._schedule.has_no_work(test):
            return "it was not probed to its end this time"
        return None


def why_freed(waiver: SweptLine, decision: LineDecision, ledger: Ledger) -> str:
    proofs = [(test, name, route) for test, routes in decision.freed.items() for name, route in routes.items()]
    test, platform, _ = max(proofs, key=lambda proof: proof[2] is Route.FIXED)  # the weaker route is the one to tell
    platforms = ", ".join(sorted({name for _, name, _ in proofs}))
    tests = f", for {counted(len(decision.freed), 'test')}" if len(waiver.tests) > 1 else ""
    standing = ledger.standing(test, waiver.line, platform)
    reason = f"{describe_standing(standing, ledger.rule)} (on {platforms}{tests})"
    if decision.kept_on:
        reason += f"; no proof yet on {', '.join(sorted(map(str, decision.kept_on)))}, and unknown platforms lose it"
    elif caveat := unheard_of(waiver.line, decision.freed, ledger.project):
        reason += f"; {caveat}"
    if decision.split_off:
        reason += f"; still needed by {counted(len(decision.split_off), 'test')}"
    return reason


def why_failing(standing: Standing, *, is_polluted: bool = False) -> str:
    error = f": {telling_line(standing.failure)[:300]}" if standing.failure else ""
    if standing.is_changed:
        return f"it now fails in another way{error}"
    return f"it is flaky{error}" if standing.tally.is_flaky and not is_polluted else f"it still fails{error}"
