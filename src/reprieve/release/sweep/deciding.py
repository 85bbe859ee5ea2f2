"""From the evidence to a decision. It rests on the history, so short sweeps add up to a long one."""

from collections.abc import Mapping

from reprieve.evidence.release import Route
from reprieve.project import Project
from reprieve.release.gathering import Need, need_of, with_other_tests
from reprieve.release.ledger import Ledger, Standing, describe_standing
from reprieve.release.sweep.lines import Decision, SweptLine
from reprieve.release.trials.readings import TrialRecord
from reprieve.results.causes import telling_line
from reprieve.text import counted
from reprieve.waivers import narrowing

_MOST_NARROWED_TESTS = 20  # beyond this, one wide line is easier to read


class Decider:
    def __init__(self, project: Project, ledger: Ledger, records: Mapping[str, TrialRecord], budget: float) -> None:
        self._project = project
        self._config = project.config
        self._ledger = ledger
        self._records = records
        self._budget = budget

    def decide(self, waiver: SweptLine) -> None:
        line, records = waiver.line, [self._records[test] for test in waiver.tests]
        standings = {test: self._ledger.standing(test, line) for test in waiver.tests}
        waiver.runs, waiver.failures = sum(one.runs for one in records), sum(one.failures for one in records)
        clean = {one.test: _is_clean(one, standings[one.test]) for one in records}
        waiver.runs_needed = max(one.runs_left or int(not clean[test]) for test, one in standings.items())
        needs = {test: need_of(test, line, self._ledger, self._project, is_clean_here=clean[test]) for test in clean}
        if any(need.freed for need in needs.values()):
            self._free(waiver, needs, standings)
        if waiver.replacement is None:
            self._keep(waiver, needs, standings)

    def _free(self, waiver: SweptLine, needs: dict[str, Need], standings: dict[str, Standing]) -> None:
        line = waiver.line
        whole = with_other_tests(line, waiver.collected, self._ledger, self._project.index)
        # A platform that needs the line for all its tests keeps it as it is.
        whole |= frozenset.intersection(*(need.scopes for need in needs.values()))
        partial = {test: need.scopes - whole for test, need in needs.items() if need.scopes - whole}
        if partial and not self._may_narrow_to(list(partial), waiver, standings):
            whole, partial = whole.union(*partial.values()), {}
        freed = {
            test: routes
            for test, need in needs.items()
            if (routes := {name: route for name, route in need.freed.items() if name not in whole})
        }
        if line.platform in whole or not freed:
            return
        waiver.freed = freed
        waiver.replacement = [line._replace(platform=scope) for scope in sorted(whole, key=str)] + [
            narrow._replace(platform=scope)
            for test, scopes in partial.items()
            for narrow in narrowing.for_tests(line, [test])
            for scope in sorted(scopes, key=str)
        ]
        waiver.decision = Decision.NARROW if waiver.replacement else Decision.RELEASE
        waiver.reason = self._describe_proof(waiver)
        if whole:
            waiver.reason += f"; no proof yet on {', '.join(sorted(map(str, whole)))}, and unknown platforms lose it"
        if partial:
            waiver.reason += f"; still needed by {counted(len(partial), 'test')}"

    def _may_narrow_to(self, tests: list[str], waiver: SweptLine, standings: dict[str, Standing]) -> bool:
        """Not while one of them is on its way: the next sweep would only edit the list again."""
        is_settled = all(
            standings[test].route or standings[test].is_failing or self._records[test].doubt for test in tests
        )
        is_one_entry = self._project.dialect.is_literal and waiver.line.selection is not None
        return is_settled and not is_one_entry and len(tests) <= _MOST_NARROWED_TESTS

    def _describe_proof(self, waiver: SweptLine) -> str:
        proofs = [(test, name, route) for test, routes in waiver.freed.items() for name, route in routes.items()]
        test, name, _ = max(proofs, key=lambda proof: proof[2] is Route.FIXED)
        words = describe_standing(self._ledger.standing(test, waiver.line, name), self._ledger.rule)
        tests = f", for {counted(len(waiver.freed), 'test')}" if len(waiver.tests) > 1 else ""
        return f"{words} (on {', '.join(sorted({proof[1] for proof in proofs}))}{tests})"

    def _keep(self, waiver: SweptLine, needs: dict[str, Need], standings: dict[str, Standing]) -> None:
        def urgency(test: str) -> tuple[bool, bool, bool, int]:
            standing, record = standings[test], self._records[test]
            is_failing = standing.is_failing or record.failures > 0
            return standing.is_failing and standing.is_changed, is_failing, bool(record.doubt), standing.runs_left

        test = max(standings, key=urgency)
        waiver.decision = Decision.CHANGED if urgency(test)[0] else Decision.KEEP
        waiver.reason = self._why_kept(standings[test], self._records[test], needs[test])
        if len(standings) > 1:
            waiver.reason += f" ({test})"

    def _why_kept(self, standing: Standing, record: TrialRecord, need: Need) -> str:
        if standing.is_failing:
            error = f": {telling_line(standing.failure)[:300]}" if standing.failure else ""
            how = "is flaky" if standing.tally.is_flaky else "still fails"
            return f"it {'now fails in another way' if standing.is_changed else how}{error}"
        if record.first_failure:
            return f"the machine failed, which is no evidence: {record.first_failure.error[:300]}"
        if record.doubt:
            return record.doubt
        if need.obstacle:
            return f"it still fails on {need.obstacle}; if that is another kind of machine, give both their names"
        if standing.route and not _is_clean(record, standing):
            return "its evidence is complete, but from other code; it needs one more run"
        if standing.route:
            return "it has its proof here, but other tests or platforms of this line have none"
        if (standing.seconds or 0) > self._budget:
            return f"one run takes {standing.seconds:,.0f} s, which is more than the budget"
        if not record.runs and not standing.tally.streak:
            return "it was not probed to its end this time"
        return describe_standing(standing, self._ledger.rule)


def _is_clean(record: TrialRecord, standing: Standing) -> bool:
    """Whether it has passed on this very code, and done nothing else in this sweep."""
    return not record.failures and not record.doubt and (record.runs > 0 or standing.is_confirmed)
