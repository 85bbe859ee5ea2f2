"""The XFAIL lines for a flaky test, or why it gets none."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

from reprieve.edits.waive import WaiverTerms
from reprieve.evidence.binomial import fisher_p_value
from reprieve.history.database import Database
from reprieve.history.queries import FailedAttempt, StoredMachine, StoredReport
from reprieve.history.schema import FAILED
from reprieve.project import Project
from reprieve.results.causes import files_in_traceback, match_text
from reprieve.results.forgiveness import forgives
from reprieve.source.answers import Presence
from reprieve.text import counted
from reprieve.triage.flakiness import STEADY, Sign, tells_of_its_test
from reprieve.triage.flaky.costs import Flake
from reprieve.triage.flaky.survey import FlakyRecord, Survey, clean_runs
from reprieve.triage.past import passing_elsewhere
from reprieve.triage.proposals import NO_BUG_YET, ListCover, owners_of, refusal_of, scopes_between, traits_of
from reprieve.triage.relapses import Probation
from reprieve.waivers.document import load_waivers
from reprieve.waivers.entry import XFAIL, Entry
from reprieve.waivers.ids import file_of
from reprieve.waivers.matching import Matcher


@dataclass
class FlakeProposal:
    """The lines for one test, which have no bug yet."""

    lines: list[Entry] = field(default_factory=list)
    forgiven: list[Flake] = field(default_factory=list)  # the flakes that call for them
    refusal: str | None = None


class _NoLine(Exception):
    """Says why."""


def is_gone(project: Project, test: str) -> bool:
    return project.index.answer(test).state is Presence.MISSING


class FlakeProposer:
    """Holds a test's flakes against the rate, the list, and all that has happened since."""

    def __init__(self, project: Project, database: Database, found: Survey, rate: float) -> None:
        self._project = project
        self._survey = found
        self._rate = rate
        self._cover = ListCover(project, load_waivers(project.config, missing_ok=True))
        self._probation = Probation(project, database, project.kinds)
        self._owner_of = owners_of(project)
        self._confidence = project.config.release.confidence

    def propose(self, record: FlakyRecord) -> FlakeProposal:
        try:
            freed = self._probation.freed_at(record.figures.test)
            flakes = self._still_open(record, freed)
            match, forgiven = self._forgivable(flakes)
            self._require_proof(record, forgiven)
        except _NoLine as refusal:
            return FlakeProposal(refusal=str(refusal))
        test, proposal = record.figures.test, FlakeProposal()
        terms = WaiverTerms(NO_BUG_YET, (), XFAIL, match, self._owner_of(file_of(test)), date.today())
        for scope, own in self._by_scope(record, forgiven).items():
            (line,) = terms.lines_for(Entry(test, platform=scope))
            try:
                self._require_room(line, own, record)
                self._require_rate(line, own, record, freed)
            except _NoLine as refusal:
                proposal.refusal = proposal.refusal or str(refusal)
            else:
                proposal.lines.append(line)
                proposal.forgiven += own
        return FlakeProposal(proposal.lines, proposal.forgiven) if proposal.lines else proposal

    def _is_mains(self, report: StoredReport) -> bool:
        return self._project.main.has(report) and not report.is_trial

    def _still_open(self, record: FlakyRecord, freed: float) -> list[Flake]:
        """The main branch's flakes that nobody has dealt with."""
        if not (flakes := [one for one in record.flakes if self._is_mains(one.report)]):
            raise _NoLine("it has not flaked on a commit of the main branch")
        if not (flakes := [one for one in flakes if one.errors]):
            raise _NoLine("no report kept its error, so a line could not tell it from another; a journal keeps it")
        if flakes[-1].errors[0].is_node_id and is_gone(self._project, record.figures.test):
            raise _NoLine("the source no longer has it")
        if not (flakes := [one for one in flakes if not all(map(self._cover, one.errors))]):
            raise _NoLine("it is already waived")
        if not (flakes := [one for one in flakes if one.report.time > freed]):
            raise _NoLine("it has been taken off the list since it last flaked")
        return flakes

    def _forgivable(self, flakes: list[Flake]) -> tuple[str | None, list[Flake]]:
        """A line names one error, so it is for the commonest that XFAIL can forgive."""
        refusals = [next(filter(None, map(self._refusal_of, one.errors)), None) for one in flakes]
        if not (flakes := [one for one, refusal in zip(flakes, refusals, strict=True) if not refusal]):
            raise _NoLine(refusals[-1])
        failures = [error.failure for one in flakes for error in one.errors]
        if not any(one.type or one.is_withheld for one in failures):  # as in a run's triage, there is none to name
            return None, flakes
        for cause, _ in Counter(one.cause for one in reversed(flakes)).most_common():
            if match := match_text([error.failure for one in flakes if one.cause == cause for error in one.errors]):
                line = Entry("", XFAIL, match=match)
                if forgiven := [one for one in flakes if all(forgives(line, error.failure) for error in one.errors)]:
                    return match, forgiven
        raise _NoLine("the history has no text of its errors that a `match` could name")

    def _refusal_of(self, error: FailedAttempt) -> str | None:
        if self._project.kinds.is_lethal(error.failure):
            return "it kills, hangs or poisons its process, which only SKIP can contain; see `reprieve waive`"
        return refusal_of(self._project, error)

    def _require_proof(self, record: FlakyRecord, forgiven: list[Flake]) -> None:
        causes, latest = {one.cause for one in forgiven}, forgiven[-1].report
        signs = {one.sign for one in record.flakes if one.cause in causes}
        if signs == {Sign.SHORT_SPELL}:
            raise _NoLine(
                "it has not passed and failed so on one commit, so these may be breaks and their fixes;"
                " run a failed job again, or try `reprieve verify`"
            )
        on_main = self._survey.rule.on_main(filter(tells_of_its_test, record.results))
        spell = self._survey.rule.present_spell(on_main, latest)
        if len(spell) >= STEADY:
            raise _NoLine(f"it has failed its last {len(spell)} runs, so it is broken now; see `reprieve triage`")
        # The line could hide that break: one for a bare assert forgives any other.
        if spell and all(one.report != spell[0].report for one in record.flakes):
            raise _NoLine("its last run failed in a way that is no flake, so it may be broken; see `reprieve triage`")
        commits = list(dict.fromkeys(one.report.commit_sha for one in on_main))[-STEADY:]
        failed_on = {one.report.commit_sha for one in on_main if one.outcome == FAILED}
        if Sign.RETRY not in signs and not latest.stage and len(failed_on.intersection(commits)) == STEADY:
            raise _NoLine(
                f"it failed on each of the last {STEADY} commits, perhaps always in one job;"
                " tell the jobs apart with `ingest --stage`"
            )

    def _by_scope(self, record: FlakyRecord, flakes: list[Flake]) -> dict[str | None, list[Flake]]:
        groups, failing = self._project.config.platforms, frozenset(one.report.machine for one in flakes)
        oldest_first = sorted(filter(tells_of_its_test, record.results), key=lambda one: one.report.time)
        passing = frozenset(passing_elsewhere(oldest_first, failing, self._survey.legs) - failing)
        scopes = scopes_between(failing, passing, flakes[-1].errors[0].failure.text, groups, is_flaky=True) or ()
        found: dict[str | None, list[Flake]] = {}
        for one in flakes:
            traits = traits_of(one.report.machine, groups, is_flaky=True)
            found.setdefault(next(filter(traits.has, scopes), None), []).append(one)
        return found

    def _holds_on(self, line: Entry, machine: StoredMachine) -> bool:
        return machine.traits(self._project.config.platforms).has(line.platform)

    def _require_room(self, line: Entry, flakes: list[Flake], record: FlakyRecord) -> None:
        """The line has to win where the test flakes, and must take no other line's place anywhere."""
        others = self._cover.matcher.covering([line.test], lambda one: not one.has_expression)
        new = line._replace(line=max((one.line for one in others), default=0) + 1)
        ranked = Matcher([*others, new], self._project.dialect).covering([line.test])
        machines = {one.report.machine for one in record.results if self._holds_on(line, one.report.machine)}
        for old in filter(lambda one: one.waives, others):
            is_in_the_way = old.key == line.key or any(self._holds_on(old, one.report.machine) for one in flakes)
            is_shared = line.platform is None or any(self._holds_on(old, machine) for machine in machines)
            if is_in_the_way or (is_shared and ranked.index(new) < ranked.index(old)):
                raise _NoLine(
                    f"line {old.line} of the list speaks of it already; `reprieve waive --replace` rewrites it"
                )

    def _require_rate(self, line: Entry, flakes: list[Flake], record: FlakyRecord, freed: float) -> None:
        """Among the runs that the line would cover."""

        def counts(report: StoredReport) -> bool:
            return self._is_mains(report) and report.time > freed and self._holds_on(line, report.machine)

        clean = [one.report for one in clean_runs(record.results) if counts(one.report)]
        of_any_error = sum(counts(one.report) for one in record.flakes)
        count, runs, latest = len(flakes), of_any_error + len(clean), flakes[-1].report
        streak = [one for one in clean if one.time > latest.time]
        # On the commit where it flaked nothing was fixed, so its passes there are luck.
        later = sum(one.commit_sha != latest.commit_sha for one in streak)
        is_chance = fisher_p_value((count, runs - later), (0, later)) > 1 - self._confidence
        if not is_chance or len(streak) >= self._project.rule().runs_needed:
            raise _NoLine(f"it seems to have stopped: {counted(len(streak), 'clean run')} since its last flake")
        figures = f"{counted(count, 'flake')} in {counted(runs, 'run')}"
        if line.platform:
            figures += f" on {line.platform}"
        if count < of_any_error:
            figures = f"a line names one error, and {figures} with that error"
        if count / runs <= self._rate:
            raise _NoLine(f"{figures} is not above the rate of {self._rate * 100:g}%")
        if count == 1 and self._rate:
            raise _NoLine(f"{figures} is too few to tell a rate; it takes two, or `--flaky-rate 0`")
        if self._has_changed(line.test, flakes):
            raise _NoLine("its file, or one in its traceback, has changed since it last flaked, so it may be fixed")

    def _has_changed(self, test: str, flakes: Sequence[Flake]) -> bool:
        code, changes, commit = self._project.code, self._project.changes, flakes[-1].report.commit_sha
        if not code.includes(commit):
            return False
        paths = [str(self._project.roots.locate(test) or ""), *files_in_traceback(flakes[-1].errors[0].failure)]
        return changes.has_changed(changes.files_like(paths), code.object_id(commit or "") or "")
