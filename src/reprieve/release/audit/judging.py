"""Trying marked tests as a sweep tries waived ones. Each test stands in for a line of the list."""

from collections import Counter
from collections.abc import Callable, Collection
from functools import partial

from reprieve.config.values import Budget
from reprieve.release.audit.census import variables_for
from reprieve.release.audit.finding import Found, unseen_tests
from reprieve.release.audit.marks import Case, CaseState, Mark, Verdict, verdict_on
from reprieve.release.audit.purposes import purpose_in
from reprieve.release.audit.schedule import MarkSchedule
from reprieve.release.ledger import Ledger
from reprieve.release.rehearsal import SKIPPED, Rehearsal, Verdicts
from reprieve.release.sweep.deciding import LineJudge
from reprieve.release.sweep.lines import Decision, SweptLine
from reprieve.release.trials.meter import Meter
from reprieve.release.trials.readings import TrialRecord
from reprieve.release.trials.schedule import TrialOptions
from reprieve.release.trials.site import TrialSite
from reprieve.results.causes import telling_line
from reprieve.runners.trials import TrialRunner
from reprieve.suite.stages import Stage
from reprieve.text import counted
from reprieve.waivers.document import load_waivers
from reprieve.waivers.editing import Edit
from reprieve.waivers.entry import SKIP, XFAIL, Entry

_MINUTES_FOR_A_SKIPPED_TEST = 1  # or one that hangs would take the whole budget
FOR_A_SUITE_NOT_ASKED_FOR = Budget(60)
_NO_ROOM = "its tests have their proof, but the budget has no room for a rehearsal; raise --budget, or name a PATH"
_NEAR_ONLY = "the whole suite takes over a minute, so the rehearsal ran only the freed tests' folders"
_STATES = {
    CaseState.PROVEN: "proven",
    CaseState.FAILS: "failing",
    CaseState.EMPTY: "empty",
    CaseState.UNTOLD: "undecided",
}


class MarkJudge:
    """Gives each mark its verdict."""

    def __init__(
        self, found: Found, site: TrialSite, runner: TrialRunner, ledger: Ledger, options: TrialOptions, meter: Meter
    ) -> None:
        self.warnings: list[str] = []
        self.is_rehearsed = False
        self.lines: dict[str, SweptLine] = {}
        self._found = found
        self._site = site
        self._runner = runner
        self._ledger = ledger
        self._options = options
        self._meter = meter
        self._waivers = Edit(load_waivers(ledger.project.config)).result()
        self._cases = dict.fromkeys(found.census.empty, Case(CaseState.EMPTY, "its body is empty"))
        self._records: dict[str, TrialRecord] = {}
        self._marks_of: dict[str, list[Mark]] = {}
        for mark in found.marks:
            self._take_in(mark)

    def judge(self, on_progress: Callable[[int, int], None]) -> bool:
        """False if it was interrupted."""
        self._records = {test: self._record_for(test) for test in self._marks_of if test not in self._cases}
        self._ledger.load(self._records)
        self._runner.variables |= variables_for(self._runner, self._found.marks, hears_threads=True)
        self._limit_time()
        rehearsal = self._rehearsal(self._meter)
        tests = {test: record.line for test, record in self._records.items()}
        cost = partial(rehearsal.venues.cost_of, tests, self._waivers, self._meter)
        self._meter.top_up_for_trials()
        schedule = MarkSchedule(
            self._site, self._runner, self._shares(), self._options, self._ledger, self._meter, cost
        )
        schedule.only_probed = frozenset(test for test in tests if self._why_no_proof(test))
        schedule.seen_to_fail = frozenset(self._found.census.seen_to_fail)
        is_whole = schedule.run(on_progress)
        self.warnings += schedule.warnings
        self._ledger.load(self._records)
        lines = LineJudge(self._ledger, self._records, schedule)
        self._cases |= {test: self._case_of(record, lines) for test, record in self._records.items()}
        for mark in self._found.marks:
            self._settle(mark)
        if is_whole and (stale := [mark for mark in self._found.marks if mark.verdict is Verdict.STALE]):
            self._confirm(stale, rehearsal)
        return is_whole

    def _take_in(self, mark: Mark) -> None:
        mark.doubt = str(mark.purpose) if mark.purpose else None
        for test in mark.tests:
            self._marks_of.setdefault(test, []).append(mark)
            if mark.purpose and mark.purpose.forbids_run and mark.prevents_run:
                self._cases.setdefault(test, Case(CaseState.UNTOLD, f"{mark.purpose}, so it was not run"))
            line = self._ledger.matcher.sure_winner(test, self._ledger.machine.traits)
            if line and line.action == SKIP and (line.permanent or _forbids_run(line)):
                self._cases.setdefault(test, Case(CaseState.UNTOLD, "the list skips it on purpose, so it was not run"))

    def _why_no_proof(self, test: str) -> str | None:
        doubts = [mark.doubt for mark in self._marks_of[test]]
        return self._found.census.hollow.get(test) or (doubts[0] if all(doubts) else None)

    def _record_for(self, test: str) -> TrialRecord:
        marks = self._marks_of[test]
        action = SKIP if any(mark.prevents_run for mark in marks) else XFAIL
        line = Entry(test, action, marks[0].reason, since=max(filter(None, (one.since for one in marks)), default=None))
        return TrialRecord(test, line, doubt=self._site.obstacle(Entry(test)))

    def _limit_time(self) -> None:
        as_listed = self._runner.entry_of

        def entry_of(test: str, stage: Stage | None) -> Entry:
            entry, record = as_listed(test, stage), self._records.get(test)
            if entry.timeout_minutes or not (record and record.line and record.line.action == SKIP):
                return entry
            return entry._replace(timeout_minutes=_MINUTES_FOR_A_SKIPPED_TEST)

        if self._ledger.project.config.verify.timeout is None:
            self._runner.entry_of = entry_of

    def _shares(self) -> list[list[TrialRecord]]:
        """One for each job. Neighbours stay together, so that few files are imported twice."""
        records = [self._records[test] for test in sorted(self._records)]
        size = -(-len(records) // self._site.runner.jobs)
        return [records[start : start + size] for start in range(0, len(records), size or 1)]

    def _case_of(self, record: TrialRecord, judge: LineJudge) -> Case:
        assert record.line
        line = self.lines[record.test] = SweptLine(record.line, collected=[record.test], tests=[record.test])
        judge.settle(line)
        if record.runs and not record.failures and (doubt := self._why_no_proof(record.test)):
            return Case(CaseState.UNTOLD, f"it passes here, but {doubt}", runs=record.runs)
        if line.decision is Decision.RELEASE:
            return Case(CaseState.PROVEN, line.reason, runs=record.runs)
        if line.decision is Decision.NARROW:
            others = ", ".join(sorted(str(one.platform) for one in line.replacement or ()))
            return Case(CaseState.UNTOLD, f"it is proven here, but not on {others}", runs=record.runs)
        return self._failing_case(record) or Case(CaseState.UNTOLD, line.reason, runs=record.runs)

    def _failing_case(self, record: TrialRecord) -> Case | None:
        """If it has failed in this audit, or last did on this very code, and not by the machine's fault."""
        standing = self._ledger.standing(record.test, record.line)
        last = standing.failures[-1].report if standing.failures else None
        if last is None or (record.doubt and not record.failures):
            return None
        if last.time < self._ledger.began and (not standing.is_failing or self._ledger.differs_from(last)):
            return None
        why = "it is flaky, or depends on the order of tests" if record.runs > record.failures else "it still fails"
        if record.reproduction and record.reproduction.others:
            why = record.reproduction.summary
        if standing.failure:
            why += f": {telling_line(standing.failure)[:300]}"
        return Case(CaseState.FAILS, why, standing.failure, record.runs)

    def _settle(self, mark: Mark) -> None:
        mark.cases = {test: self._cases[test] for test in mark.tests}
        count = Counter(case.state for case in mark.cases.values())
        if count.keys() == {CaseState.PROVEN}:
            mark.doubt = mark.doubt or unseen_tests(mark, self._found, self._ledger.project)
        mark.verdict = verdict_on(count, has_doubt=bool(mark.doubt))
        urgency = (CaseState.FAILS, CaseState.UNTOLD, CaseState.EMPTY, CaseState.PROVEN)
        test, case = min(mark.cases.items(), key=lambda pair: urgency.index(pair[1].state))
        mark.why = case.why
        if mark.doubt and mark.verdict is Verdict.UNKNOWN and case.state is CaseState.PROVEN:
            mark.why = f"it passes here, but {mark.doubt}"
        elif len(count) > 1:
            parts = ", ".join(f"{count[state]:,} {word}" for state, word in _STATES.items() if count[state])
            mark.why = f"{parts}; {test}: {case.why}"
        elif len(mark.cases) > 1 and case.state is not CaseState.PROVEN:
            mark.why += f" ({test}, and {counted(len(mark.cases) - 1, 'more test')})"

    def _rehearsal(self, meter: Meter) -> Rehearsal:
        return Rehearsal(self._site, self._runner, self._ledger, self._options, meter)

    def _confirm(self, stale: list[Mark], rehearsal: Rehearsal) -> None:
        if not self._options.rehearse:
            self.warnings.insert(0, SKIPPED)
            return
        waiting = {Entry(str(mark.spot)): mark for mark in stale}
        if not self._found.is_whole_suite:
            waiting = self._rehearse(self._rehearsal(Meter(FOR_A_SUITE_NOT_ASKED_FOR)), waiting)
            rehearsal.venues.stays_near = True
            self.warnings += [_NEAR_ONLY] if waiting else []
        self._meter.top_up_for_rehearsal()
        for mark in (waiting := self._rehearse(rehearsal, waiting)).values():
            mark.verdict, mark.why = Verdict.UNKNOWN, _NO_ROOM
        self.is_rehearsed = not waiting

    def _rehearse(self, rehearsal: Rehearsal, marks: dict[Entry, Mark]) -> dict[Entry, Mark]:
        """Returns those that there was no time for."""

        def variables_with(chosen: Collection[Entry]) -> dict[str, str]:
            return variables_for(self._runner, [marks[one] for one in chosen])

        def runs_then(test: str) -> bool:
            return all(mark.verdict is Verdict.STALE or not mark.prevents_run for mark in self._marks_of[test])

        freed = {name: list(filter(runs_then, mark.tests)) for name, mark in marks.items()}
        verdicts = rehearsal.check(freed, lambda chosen: self._waivers, self._records, variables_with)
        self.warnings += rehearsal.warnings
        self._take_objections(verdicts, marks)
        return {name: marks[name] for name in verdicts.unfinished}

    def _take_objections(self, verdicts: Verdicts, marks: dict[Entry, Mark]) -> None:
        for name, objection in verdicts.objections.items():
            mark = marks[name]
            blamed = [test for test in mark.tests if self._records[test].first_failure]
            for test in blamed:
                mark.cases[test] = self._failing_case(self._records[test]) or Case(CaseState.FAILS, objection)
            mark.verdict, mark.why = Verdict.NEEDED if blamed else Verdict.UNKNOWN, objection


def _forbids_run(line: Entry) -> bool:
    purpose = purpose_in(line.reason or "")
    return purpose is not None and purpose.forbids_run
