"""A swept line's decision, and the reason for it. It rests on the history, so short sweeps add up to a long one."""

from collections.abc import Mapping

from reprieve.evidence.release import Route
from reprieve.release.decision import LineDecision
from reprieve.release.gathering import decide_here
from reprieve.release.ledger import Ledger, Standing, describe_standing
from reprieve.release.sweep.lines import Decision, SweptLine
from reprieve.release.trials.readings import TrialRecord
from reprieve.results.causes import telling_line
from reprieve.text import counted


def settle(waiver: SweptLine, ledger: Ledger, all_records: Mapping[str, TrialRecord], budget: float) -> None:
    line, records = waiver.line, {test: all_records[test] for test in waiver.tests}
    standings = {test: ledger.standing(test, line) for test in records}
    is_clean = {test: _is_clean(record, standings[test]) for test, record in records.items()}
    waiver.runs = sum(one.runs for one in records.values())
    waiver.failures = sum(one.failures for one in records.values())
    waiver.runs_needed = max(one.runs_left or int(not is_clean[test]) for test, one in standings.items())
    # A test that is on its way gets no line of its own: the next sweep would only edit the list again.
    may_split = {test for test, one in standings.items() if one.route or one.is_failing or records[test].doubt}
    if line.selection and ledger.project.dialect.is_literal:
        may_split.clear()
    decision = decide_here(line, ledger, is_clean, waiver.collected, may_split)
    if decision.replacement is not None:
        waiver.freed, waiver.replacement = decision.freed, decision.replacement
        waiver.decision = Decision.NARROW if decision.replacement else Decision.RELEASE
        waiver.reason = _why_freed(waiver, decision, ledger)
        return

    test = max(records, key=lambda test: _urgency(records[test], standings[test]))
    standing = standings[test]
    waiver.decision = Decision.CHANGED if standing.is_failing and standing.is_changed else Decision.KEEP
    hindrance = _hindrance(records[test], standing, decision.obstacles.get(test), budget)
    waiver.lacks_only_runs = hindrance is None
    waiver.reason = hindrance or describe_standing(standing, ledger.rule)
    if len(records) > 1:
        waiver.reason += f" ({test})"


def _is_clean(record: TrialRecord, standing: Standing) -> bool:
    """Whether it has passed on this very code, and done nothing else in this sweep."""
    return not record.failures and not record.doubt and (record.runs > 0 or standing.is_confirmed)


def _urgency(record: TrialRecord, standing: Standing) -> tuple[bool, bool, bool, int]:
    is_failing = standing.is_failing or record.failures > 0
    return standing.is_failing and standing.is_changed, is_failing, bool(record.doubt), standing.runs_left


def _why_freed(waiver: SweptLine, decision: LineDecision, ledger: Ledger) -> str:
    proofs = [(test, name, route) for test, routes in decision.freed.items() for name, route in routes.items()]
    test, platform, _ = max(proofs, key=lambda proof: proof[2] is Route.FIXED)  # the weaker route is the one to tell of
    platforms = ", ".join(sorted({name for _, name, _ in proofs}))
    tests = f", for {counted(len(decision.freed), 'test')}" if len(waiver.tests) > 1 else ""
    reason = f"{describe_standing(ledger.standing(test, waiver.line, platform), ledger.rule)} (on {platforms}{tests})"
    if decision.kept_on:
        reason += f"; no proof yet on {', '.join(sorted(map(str, decision.kept_on)))}, and unknown platforms lose it"
    if decision.split_off:
        reason += f"; still needed by {counted(len(decision.split_off), 'test')}"
    return reason


def _hindrance(record: TrialRecord, standing: Standing, obstacle: str | None, budget: float) -> str | None:
    """Why a line is kept, unless it is only short of runs."""
    if standing.is_failing:
        error = f": {telling_line(standing.failure)[:300]}" if standing.failure else ""
        if standing.is_changed:
            return f"it now fails in another way{error}"
        return f"it is flaky{error}" if standing.tally.is_flaky else f"it still fails{error}"
    if record.first_failure:
        return f"the machine failed, which is no evidence: {record.first_failure.error[:300]}"
    if record.doubt:
        return record.doubt
    if obstacle:
        return f"it still fails on {obstacle}; if that is another kind of machine, give both their names"
    if standing.route and not _is_clean(record, standing):
        return "its evidence is complete, but from other code; it needs one more run"
    if standing.route:
        return "it has its proof here, but other tests or platforms of this line have none"
    if (standing.seconds or 0) > budget:
        return f"one run takes {standing.seconds:,.0f} s, which is more than the budget"
    if not record.runs and not standing.tally.streak:
        return "it was not probed to its end this time"
    return None
