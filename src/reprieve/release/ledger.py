"""The evidence in the history: where each test stands, and each new trial and release as it happens."""

import os
import sys
import time
from collections.abc import Iterable, Mapping, Set
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path

from reprieve.evidence.release import ReleaseRule, Route
from reprieve.history import evidence
from reprieve.history.evidence import StoredRelease
from reprieve.history.legs import RECENT_SECONDS, Legs, Sighting, sightings_in
from reprieve.history.queries import History, StoredReport, StoredResult
from reprieve.history.reproductions import Reproduction, add_reproduction, latest_reproductions
from reprieve.history.schema import PASSED, SKIPPED
from reprieve.history.storing import Store
from reprieve.ingest.origin import find_origin
from reprieve.machine import Machine, with_groups
from reprieve.machine.scopes import AND, Traits, is_plain, platform_of, terms_of
from reprieve.project import Project
from reprieve.release.counting import EvidenceFilter, after_last_failure
from reprieve.release.setups import Setups
from reprieve.release.standing import Proof, Standing
from reprieve.release.tallying import Tallier, company_of
from reprieve.results.causes import way_of_failing
from reprieve.results.conditions import Launch
from reprieve.results.forgiveness import is_named_by
from reprieve.results.kinds import Kinds
from reprieve.results.outcomes import Attempt, Failure
from reprieve.results.report import Report
from reprieve.text import printable
from reprieve.triage.list_past import ListPast
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import id_key
from reprieve.waivers.matching import Matcher
from reprieve.waivers.render import render_line

_EMPTY_HISTORY = (
    "the history is empty; the release rule keeps its promise only if the history lasts,"
    " so keep .reprieve/history.db between runs or set REPRIEVE_DATABASE"
)
_UNKNOWN_COMMITS = (
    "some passes are not counted, because this clone lacks their commits and cannot tell what has changed since;"
    " fetch the whole history"
)
_OUTPUTS, _MOST_UNTRACKED = (".xml", ".jsonl", ".log", ".out", ".html", ".gz", ".zip", ".coverage"), 100
_LAST_PASSES = 5  # that tell how long a test takes


class Ledger:
    """The history, as one command on one machine reads it and adds to it."""

    def __init__(self, project: Project, rule: ReleaseRule, machine: Machine | None) -> None:
        """A command that runs no trial has no machine, and is no leg."""
        runs_trials, machine = machine is not None, machine or _no_machine(project)
        self.began = time.time()
        self.rule = rule
        self.machine = machine
        self.project = project
        self.setups = Setups(project)
        self.ran_in = cache(self._ran_in)
        self._results: dict[str, dict[str, list[StoredResult]]] = {}  # by test and leg
        self._releases: dict[str, list[StoredRelease]] = {}
        self._reproductions: dict[str, Reproduction] = {}
        self._standings: dict[str, dict[tuple[Entry | None, str], Standing]] = {}
        self._run: int | None = None
        self._past = ListPast(project)
        # All now: a history that cannot be used should not show after hours, and the commit may move meanwhile.
        self.origin = replace(find_origin(project), platform=machine.label, code=project.code.now, is_trial=True)
        self._filter = EvidenceFilter(project, self.origin.branch)
        self._tallier = Tallier(rule, self._filter)
        with project.open_history() as database:
            self.was_empty = evidence.is_empty(database)
            sightings = sightings_in(database, project.main, project.config.platforms)
        if runs_trials:
            self.origin = replace(self.origin, python=project.interpreter.python, versions=machine.versions)
            sightings.append(Sighting(machine.label, machine.traits, self.began, self.began, is_trial=True))
        # In a project that names no platforms, a report that names none is this machine's.
        self.legs = Legs(sightings, project.config.platforms, sys.platform if machine.label == sys.platform else "")
        self.here = (runs_trials and self.legs.name_of(machine.label, machine.traits)) or machine.label

    @cached_property
    def matcher(self) -> Matcher:
        return self.project.matcher()

    @property
    def warnings(self) -> list[str]:
        return [_EMPTY_HISTORY] * self.was_empty + [_UNKNOWN_COMMITS] * self._filter.has_unknown_commits

    def load(self, tests: Iterable[str]) -> None:
        """Read the records of those that are new or have changed. All other questions are answered from them."""
        if not (new := [test for test in tests if test not in self._results]):
            return
        with self.project.open_history() as database:
            history = History(database)
            legs_of = cache(lambda number: self.legs.of(history.reports_numbered([number])[number].machine))
            for test in new:
                own = self._results[test] = {}
                for result in history.recent(test, most=None):
                    for leg in legs_of(result.report.id):
                        own.setdefault(leg, []).append(result)
                releases = evidence.releases_and_paroles_of(database, test)
                self._releases[test] = list(filter(self._past.has, releases))
                self._standings[test] = {}
            self._reproductions |= latest_reproductions(database, new)
        self._filter.prepare(history.commits_read)

    def read_ahead(self, lines: Set[Entry]) -> None:
        """Work out the standing of each test that the history knows under one of these lines."""
        traits = self.machine.traits
        known = self.tests_below(id_key(path) for line in lines for path in line.paths)
        waived = {test: line for test in known if (line := self.matcher.sure_winner(test, traits)) in lines}
        self.load(waived)
        for test, line in waived.items():
            self.standing(test, line)

    def tests_below(self, ids: Iterable[str]) -> list[str]:
        with self.project.open_history() as database:
            return evidence.tests_below(database, ids)

    def tests_of_each(self, lines: Iterable[Entry]) -> dict[Entry, list[str]]:
        """Those that the history knows under each line's paths."""
        with self.project.open_history() as database:
            return {line: evidence.tests_below(database, map(id_key, map(printable, line.paths))) for line in lines}

    def platforms(self, test: str, since: float = 0) -> dict[str, Traits]:
        """The living legs on which the test has results."""
        self.load([test])
        found = {}
        for label, results in self._results[test].items():
            spellings = {one.report.platforms for one in results if one.report.time >= since}
            if spellings and self.legs.is_living(label):
                names = with_groups(" ".join(spellings).split(), self.project.config.platforms)
                found[label] = self.legs.traits[label]._replace(names={label, platform_of(label), *names})
        return found

    def last_ordinary_result(self, test: str, platform: str | None = None) -> StoredResult | None:
        """If it is recent. By default, on any platform."""
        self.load([test])
        by_platform, since = self._results[test], time.time() - RECENT_SECONDS
        results = (one for label, own in by_platform.items() if platform in (None, label) for one in own)
        recent = (one for one in results if not one.report.is_trial and one.report.time > since)
        return max(recent, key=lambda one: one.report.time, default=None)

    def last_seen(self, test: str, leg: str) -> float:
        return max((one.report.time for one in self._on(leg, test)), default=0)

    def standing(self, test: str, line: Entry | None, platform: str | None = None) -> Standing:
        """By default, on this machine."""
        key = (line, self.here if platform is None else platform)
        self.load([test])
        if key not in self._standings[test]:
            self._standings[test][key] = self._work_out(test, *key)
        return self._standings[test][key]

    def differs_from(self, report: StoredReport) -> bool:
        """Whether this checkout's code is known to be other than that report's."""
        return self._filter.differ(report, None)

    def note_untracked(self, files: list[str]) -> None:
        """The next trials' passes count only while these are there. Reports and logs come and go with each run."""
        inputs = tuple(name for name in files if not name.endswith(_OUTPUTS))
        self.origin = replace(self.origin, untracked=inputs[:_MOST_UNTRACKED])

    def add_trial(
        self, seed: int, attempts: list[Attempt], launch: Launch | None = None, *, has_company: bool = False
    ) -> None:
        """At once, so that even a kill loses nothing."""
        report = Report(Path("trial"), iter(attempts), os.urandom(16).hex(), platforms=[*self.machine.names()])
        build = self.project.build_key
        origin = replace(self.origin, hash_seed=seed, launch=launch, build=build, has_company=has_company)
        with self.project.open_history() as database:
            store = Store(database, Kinds())
            store.run = self._run
            self._run = store.add(report, origin).run
        for attempt in attempts:
            self._results.pop(attempt.test, None)

    def add_reproduction(self, found: Reproduction) -> Reproduction:
        found = found._replace(platform=self.machine.label, time=time.time(), commit_sha=self.origin.commit_sha)
        with self.project.open_history() as database:
            add_reproduction(database, found)
        self._results.pop(found.test, None)
        return found

    def add_releases(self, line: Entry, freed: Mapping[str, Mapping[str, Route]]) -> None:
        """`freed` is by test and platform."""
        text, commit = render_line(line), self.origin.commit_sha
        rows = [
            StoredRelease(test, platform, time.time(), commit, route, text, self._ways(test, line))
            for test, routes in freed.items()
            for platform, route in routes.items()
        ]
        with self.project.open_history() as database:
            evidence.add_releases(database, rows)

    def _on(self, leg: str, test: str) -> list[StoredResult]:
        self.load([test])
        return self._results[test].get(leg, [])

    def _results_under(self, test: str, line: Entry | None, leg: str) -> list[StoredResult]:
        """A leg may have had other versions than those that the line is for."""
        results = self._on(leg, test)
        if line is None or (is_plain(line.platform) and line.platform not in self.project.config.platforms):
            return results
        fits = cache(lambda machine: machine.traits(self.project.config.platforms).may_have_versions_of(line.platform))
        return [one for one in results if fits(one.report.machine)]

    def _concerns(self, release: StoredRelease, leg: str) -> bool:
        """A leg's name grows when a sibling appears, and a release by hand has its line's scope."""
        if release.platform in (leg, platform_of(leg), evidence.EVERYWHERE):
            return True
        first, *rest = terms_of(release.platform) or [""]
        if first == platform_of(leg):
            return leg in self.legs.traits and self.legs.traits[leg].has(AND.join(rest))
        return not is_plain(first) and leg in self.legs.traits and self.legs.traits[leg].has(release.platform)

    def _work_out(self, test: str, line: Entry | None, leg: str) -> Standing:
        results, platform = self._results_under(test, line, leg), platform_of(leg)
        events = [one for one in self._releases[test] if self._concerns(one, leg)]
        releases = [one for one in events if one.route != Route.PAROLE]
        start, runs = self._filter.start_of_life(line, releases), self._filter.runs(test, line, results, releases)
        end = after_last_failure(runs)
        counted = [run.result for run in runs[:end] if not run.passed]
        known = self._failures_on_record(line, [one for one in results if one.failure and one.report.time > start])
        reproduction = self._reproductions.get(test)
        if reproduction and reproduction.time < start:
            reproduction = None

        streak = self._filter.still_valid(test, line, [run.result for run in runs[end:]], known)
        # A pass that does not tell its leg may be another's.
        streak = [one for one in streak if len(self.legs.of(one.report.machine)) == 1]
        before, proofs, clean_runs = self._tallier.tally(runs[:end]), [], 0
        has_several_pythons = len({one.report.python for one in results} - {None}) > 1
        for setup in self.setups.needed(test, platform, [one.report for one in known], results):
            on_any_python = setup._replace(python=None)
            passes = [one for one in streak if self.setups.admits(test, setup, one.report, platform)]
            if setup.python and has_several_pythons:  # then a report that names none may be from any
                passes = [one for one in passes if one.report.python]
            probes = (
                [one for one in streak if self.setups.admits(test, on_any_python, one.report, platform)]
                if setup.python
                else passes
            )
            clean_runs = max(clean_runs, len(probes))
            own = [one for one in known if one.report.is_trial or self.setups.admits(test, setup, one.report, platform)]
            seed = own[-1].report.hash_seed if own else None
            launch = next((one.report.launch for one in reversed(own) if not one.report.is_trial), None)
            proof = Proof(setup, before, None, 0, company_of(own, reproduction), seed=seed, failed_with=launch)
            proofs.append(self._tallier.advance(proof, passes, counted[-1].report if counted else None))

        failed = [one for one in counted if one.failure and not one.failure.is_withheld]
        told = [one for one in known if one.failure and not one.failure.is_withheld]
        durations = [one.seconds for one in results if one.outcome == PASSED and one.seconds is not None]
        return Standing(
            tuple(proofs),
            python=self.origin.python if leg == self.here else None,
            last=runs[-1] if runs else None,
            failure=next((one.failure for one in (*failed[-1:], *told[-1:], *known[-1:])), None),
            is_changed=bool(failed) and self._has_changed(line, failed),
            is_confirmed=bool(clean_runs) and self._filter.is_this_code(streak[-1].report),
            clean_runs=clean_runs,
            outdated=len(runs) - end - max(proof.tally.streak for proof in proofs),
            seconds=max(durations[-_LAST_PASSES:], default=None),
            trials=tuple(one for one in results if one.report.is_trial),
            reproduction=reproduction,
            paroles=tuple(one.time for one in self._releases[test] if one.route == Route.PAROLE and one.time > start),
            failures=tuple(counted),
            skips_itself=not (known or runs) and self._filter.skips_itself(test, line, results, partial(self._on, leg)),
        )

    def _failures_on_record(self, line: Entry | None, failed: list[StoredResult]) -> list[StoredResult]:
        """They tell where to prove it, even if they are no evidence. Main's, or else those of any branch or edit."""
        own = [
            one
            for one in failed
            if (one.outcome != SKIPPED or one.xfail) and not self._filter.is_anothers_fault(line, one)
        ]
        mains = [one for one in own if one.report.is_trial or self.project.main.has(one.report)]
        return mains if any(not one.report.is_trial for one in mains) else own

    def _ran_in(self, report: int, process: int, *, with_skipped: bool = False) -> dict[str, float]:
        with self.project.open_history() as database:
            return History(database).ran_in(report, process, with_skipped=with_skipped)

    def _way(self, failure: Failure) -> str:
        return way_of_failing(failure, self.project.kinds.of(failure))

    def _ways(self, test: str, line: Entry) -> str:
        self.load([test])
        failed = (one for platform in self._results[test] for one in self.standing(test, line, platform).failures)
        return "\n".join(
            sorted(set(map(self._way, {one.failure for one in failed if one.failure and not one.failure.is_withheld})))
        )

    def _has_changed(self, line: Entry | None, failed: list[StoredResult]) -> bool:
        # What it was waived for is its last failure before the waiver, or else the first that was seen.
        waived = (index for index, one in enumerate(failed) if one.report.is_trial or one.xfail is not None)
        original, latest = failed[max(0, next(waived, len(failed)) - 1)].failure, failed[-1].failure
        assert original
        assert latest
        if line and line.match:
            return bool(latest.type) and not is_named_by(line.match, latest)
        return self._way(original) != self._way(latest)


def _no_machine(project: Project) -> Machine:
    machine = Machine(project.config.platforms)
    machine.given = None
    machine.assume(None, None)
    return machine
