"""`sweep --combine`: one edit from the sweeps of all legs. It runs no test, so it frees only what a leg has cleared."""

from collections.abc import Mapping
from typing import NamedTuple

from reprieve.edits.bugs import lines_under
from reprieve.errors import ReprieveError
from reprieve.evidence.release import ReleaseRule, Route
from reprieve.history.queries import StoredMachine
from reprieve.history.sweeps import Finding, sweeps_of
from reprieve.machine.installed import PYTHON
from reprieve.machine.scopes import Traits
from reprieve.project import Project
from reprieve.release.decision import ByPlatform, LineEvidence, PlatformEvidence, decide
from reprieve.release.gathering import absent_tests, known_platforms
from reprieve.release.ledger import Ledger
from reprieve.release.parole import on_parole, sent_back
from reprieve.release.standing import describe_standing
from reprieve.release.sweep import Sweep, SweepRequest, ask_tracker, finish
from reprieve.release.sweep.deciding import why_failing, why_freed
from reprieve.release.sweep.lines import Decision, SweptLine
from reprieve.results.report import minor_version
from reprieve.waivers.document import load_waivers
from reprieve.waivers.editing import Edit
from reprieve.waivers.entry import SKIP, Entry
from reprieve.waivers.fields import is_on_parole
from reprieve.waivers.ids import holds
from reprieve.waivers.render import render_line

ALL_LEGS = "all legs"


class _Word(NamedTuple):
    """The latest finding of one interpreter on one line."""

    leg: str
    traits: Traits
    time: float
    finding: Finding


def combine(project: Project, rule: ReleaseRule, request: SweepRequest) -> Sweep:
    document = load_waivers(project.config)
    document.refuse_conflicts()
    ledger = Ledger(project, rule, None)
    warnings = list(map(str, document.bad_lines))
    lines = document.waivers if request.bug is None else lines_under(project, request.bug, document, warnings.append)
    result = Sweep(rule, ALL_LEGS, list(map(SweptLine, lines)), 0, Edit(document), ledger, has_probed=True)
    result.warnings += warnings
    words = _words_by_line(ledger)
    ask_tracker(project, result.waivers, request.budget.seconds, result.warnings)
    for waiver in result.waivers:
        _settle(waiver, words.get(render_line(waiver.line), []), ledger)
    freeing = [word.finding for own in words.values() for word in own if word.finding.cleared]
    result.is_rehearsed = bool(freeing) and all(finding.is_rehearsed for finding in freeing)
    finish(project, result, request)
    return result


def _words_by_line(ledger: Ledger) -> dict[str, list[_Word]]:
    project = ledger.project
    with project.open_history() as database:
        sweeps = sweeps_of(database, project.code.now.partition("+")[0]) if project.code.now else []
    if not sweeps:
        raise ReprieveError(
            "the history has no sweep of this code; run `reprieve sweep` and `reprieve sync` on each leg,"
            " at this commit, and then `reprieve sync` here"
        )
    latest: dict[str, dict[object, _Word]] = {}
    for sweep in sweeps:
        python = minor_version(sweep.versions.get(PYTHON))
        traits = StoredMachine(sweep.platform, sweep.platforms, python, None, sweep.versions).traits(ledger.legs.groups)
        leg = ledger.legs.name_of(sweep.platform, traits) or sweep.platform
        for finding in sweep.findings:
            latest.setdefault(finding.line, {})[leg, python] = _Word(leg, traits, sweep.time, finding)
    return {line: list(words.values()) for line, words in latest.items()}


def _settle(waiver: SweptLine, words: list[_Word], ledger: Ledger) -> None:
    line = waiver.line
    waiver.tests = list(dict.fromkeys(test for word in words for test in word.finding.tests))
    relapsed = sorted({word.leg for word in words if word.finding.decision == Decision.RELAPSE})
    if line.permanent or not words:
        waiver.reason = "it is marked permanent" if line.permanent else "no leg that it covers has swept this code"
    elif all(word.finding.decision == Decision.DEAD and word.finding.is_changed for word in words):
        waiver.decision, waiver.replacement, waiver.reason = Decision.DEAD, [], "pytest finds no such test on any leg"
    elif relapsed and is_on_parole(line.comment):
        waiver.decision, waiver.replacement = Decision.RELAPSE, [sent_back(line)]
        waiver.reason = f"it was on parole, and failed on {', '.join(relapsed)}"
    elif not waiver.tests:
        waiver.reason = "no leg has probed it; their own reports say why"
    else:
        _decide(waiver, words, ledger)


def _decide(waiver: SweptLine, words: list[_Word], ledger: Ledger) -> None:
    line, swept = waiver.line, {word.leg: word.traits for word in words if word.finding.tests}
    cleared = {
        test: _evidence_of(test, line, legs, words, ledger)
        for test, legs in known_platforms(waiver.tests, ledger, swept).items()
    }
    # Parole proves nothing, so such a leg keeps its line, and only that line's action can change.
    proven = {
        test: {leg: one._replace(route=None) if one.route is Route.PAROLE else one for leg, one in own.items()}
        for test, own in cleared.items()
    }
    is_one_entry = line.selection and ledger.project.dialect.is_literal
    absent, splittable = absent_tests(line, waiver.tests, ledger), set() if is_one_entry else set(waiver.tests)
    decision = decide(LineEvidence(line, proven, absent, swept.keys(), splittable), ledger.legs.groups)
    if decision.replacement is None:
        waiver.reason = _why_kept(line, cleared, swept, ledger)
        if any(word.finding.decision == Decision.CHANGED for word in words):
            waiver.decision = Decision.CHANGED
    else:
        waiver.decision = Decision.NARROW if decision.replacement else Decision.RELEASE
        waiver.freed, waiver.replacement = decision.freed, decision.replacement
        waiver.reason = why_freed(waiver, decision, ledger)
    if line.action == SKIP:
        _grant_paroles(waiver, cleared, ledger)


def _evidence_of(test: str, line: Entry, legs: Mapping[str, Traits], words: list[_Word], ledger: Ledger) -> ByPlatform:
    found = {}
    for leg, traits in legs.items():
        own = [word for word in words if word.leg == leg and word.finding.tests]
        # A file that one leg cannot import stands for all its tests, there and on the other legs.
        inner = [(word, one) for word in own for one in word.finding.tests if _stands_for(test, one)]
        having = [word for word, _ in inner]
        if own and not having:  # pytest was asked there, and has no such test
            continue
        standing, routes = ledger.standing(test, line, leg), {word.finding.cleared.get(one) for word, one in inner}
        if standing.skips_itself:
            continue
        has_failed_since = any(one.report.time > word.time for one in standing.failures[-1:] for word in having)
        weakest = (route for route in (Route.PAROLE, Route.FIXED, Route.PROVEN) if route in routes)
        route = next(weakest, None) if routes <= set(Route) and not has_failed_since else None
        found[leg] = PlatformEvidence(traits, route, standing.fails_while_waived)
    return found


def _stands_for(test: str, other: str) -> bool:
    return test == other or ("::" not in test and holds(test, other))


def _grant_paroles(waiver: SweptLine, cleared: Mapping[str, ByPlatform], ledger: Ledger) -> None:
    """To each line that is left, if every leg that it covers has asked for that."""
    left = [waiver.line] if waiver.replacement is None else waiver.replacement
    for index, line in enumerate(left):
        covered = {
            (test, leg): one.route
            for test, own in cleared.items()
            for leg, one in own.items()
            if line.test in (waiver.line.test, test) and one.traits.may_have(line.platform)
        }
        if Route.PAROLE not in covered.values() or None in covered.values():
            continue
        left[index] = on_parole(line, [ledger.standing(test, waiver.line, leg) for test, leg in covered])
        freed = {test: dict(routes) for test, routes in waiver.freed.items()}
        for test, leg in covered:
            freed.setdefault(test, {})[leg] = Route.PAROLE
        waiver.decision, waiver.replacement, waiver.freed = Decision.PAROLE, left, freed
        legs = ", ".join(sorted({leg for _, leg in covered}))
        waiver.reason = f"it passes, and sweeps cannot prove it on {legs}; XFAIL lets ordinary runs gather the evidence"


def _why_kept(line: Entry, cleared: Mapping[str, ByPlatform], swept: Mapping[str, Traits], ledger: Ledger) -> str:
    reasons: dict[str, str] = {}
    for test, own in cleared.items():
        for leg in (leg for leg, one in own.items() if not one.route and one.traits.may_have(line.platform)):
            standing = ledger.standing(test, line, leg)
            if standing.is_failing:
                reasons[leg] = why_failing(standing)
            elif leg not in swept:
                reasons.setdefault(leg, "no sweep of this code")
            elif standing.route:
                reasons.setdefault(leg, "its sweep kept the line, and that report says why")
            else:
                reasons.setdefault(leg, describe_standing(standing, ledger.rule))
    each = (f"on {leg or 'an unnamed platform'}, {reason}" for leg, reason in sorted(reasons.items()))
    return "; ".join(each) or "other tests or platforms of this line have no proof"
