"""Parole: a skipped test that cannot be proven here goes back under XFAIL, and ordinary runs gather its evidence."""

import time
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from reprieve.history.queries import StoredResult
from reprieve.release.decision import LineDecision, on_legs
from reprieve.release.ledger import Ledger
from reprieve.release.standing import Standing
from reprieve.results.causes import match_text
from reprieve.waivers.editing import Edit
from reprieve.waivers.entry import SKIP, XFAIL, Entry
from reprieve.waivers.fields import is_on_parole, without_parole, write_fields

PROBES = 3  # that must pass in a row
_DAYS_FOR_EACH_RELAPSE = 7


class ParoleBar(StrEnum):
    """Why a test may not go on parole."""

    LETHAL = "its failure kills, hangs or poisons its process, which XFAIL cannot contain"
    UNKNOWN = "its failure's text was not shared, so XFAIL could not tell it from another"
    UNCHANGED = "it relapsed on parole, and the code has not changed since"
    TOO_SOON = "it has relapsed on parole more than once, and waits a week longer each time"
    TOO_FEW_PROBES = f"that takes {PROBES} clean probes in a row"


class ParoleCase(NamedTuple):
    """What bears on one test's parole."""

    clean_runs: int
    is_proven: bool = False  # and only its rehearsal is lacking
    is_lethal: bool = False
    relapses: int = 0
    days_since_relapse: float = 0
    has_new_code: bool = True  # since that relapse
    is_withheld: bool = False


def bar_to_parole(case: ParoleCase) -> ParoleBar | None:
    if case.is_lethal and not case.is_proven:
        return ParoleBar.LETHAL
    if case.is_withheld:
        return ParoleBar.UNKNOWN
    # Probes did not show the failure last time, so more of them are no reason to try again.
    if case.relapses and not case.has_new_code:
        return ParoleBar.UNCHANGED
    if case.days_since_relapse < _DAYS_FOR_EACH_RELAPSE * (case.relapses - 1):
        return ParoleBar.TOO_SOON
    return None if case.is_proven or case.clean_runs >= PROBES else ParoleBar.TOO_FEW_PROBES


def case_of(standing: Standing, ledger: Ledger) -> ParoleCase:
    is_lethal = standing.failure is not None and ledger.project.kinds.is_lethal(standing.failure)
    is_withheld = standing.failure is not None and standing.failure.is_withheld
    case = ParoleCase(standing.clean_runs, standing.route is not None, is_lethal, is_withheld=is_withheld)
    # Each parole's first failure in an ordinary run.
    failures = [one.report for one in standing.failures if not one.report.is_trial]
    relapses = {next((one for one in failures if one.time > began), None) for began in standing.paroles}
    if latest := max(filter(None, relapses), key=lambda one: one.time, default=None):
        days, is_new = (time.time() - latest.time) / 86400, ledger.differs_from(latest) or not ledger.project.code.head
        return case._replace(relapses=len(relapses - {None}), days_since_relapse=max(days, 0), has_new_code=is_new)
    return case


def on_parole(line: Entry, standings: Iterable[Standing]) -> Entry:
    failures = [one.failure for one in standings if one.failure]
    match = line.match or (match_text(failures) if failures else None)
    added = write_fields(match=None if line.match else match, parole=True)
    return line._replace(action=XFAIL, match=match, comment=f"{line.comment} {added}".strip())


def paroled_lines(line: Entry, decision: LineDecision, standings: Iterable[Standing], ledger: Ledger) -> list[Entry]:
    """What `decision` leaves of the line, and an XFAIL for the known failure in the place of the rest."""
    paroled = on_parole(line, standings)
    # A line with a scope beats one with none, but among two scopes only their order would decide.
    if decision.kept_on and (line.platform or ledger.project.dialect.is_literal):
        paroled = on_legs(paroled, {ledger.here}, ledger.legs.traits)[0]
    return [paroled, *(decision.replacement or ())]


def relapse_of(test: str, line: Entry, ledger: Ledger) -> StoredResult | None:
    """A failure since its parole began: any on this platform, or one in an ordinary run of another that it covers."""
    for platform, traits in ledger.platforms(test).items():
        standing = ledger.standing(test, line, platform)
        for failed in reversed(standing.failures if traits.may_have(line.platform) else ()):
            if standing.paroles:
                is_since = failed.report.time > standing.paroles[-1]
            else:  # this history did not see it begin
                is_since = failed.xfail is not None or (standing.is_failing and failed.report.is_trial)
            if is_since and (platform == ledger.here or not failed.report.is_trial):
                return failed
    return None


def sent_back(line: Entry) -> Entry:
    return line._replace(action=SKIP, comment=without_parole(line.comment))


def without_paroles(edit: Edit, lines: Iterable[Entry]) -> None:
    """For a rehearsal's comparison: a test on parole runs already, so what it breaks is broken without the edit too."""
    for line in lines:
        if is_on_parole(line.comment):
            edit.replace(line, [sent_back(line)])
