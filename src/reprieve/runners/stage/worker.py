"""Runs a stage's tests to the end: a new process after each crash or poisoning, and then the retries."""

import itertools
import json
import os
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from reprieve.config import find_config
from reprieve.config.settings import RetryPolicy, Start
from reprieve.errors import ReprieveError
from reprieve.results.journal import Journal
from reprieve.results.kinds import IMPORT, INFRASTRUCTURE, TIMEOUT, Kinds, Poisoning
from reprieve.results.outcomes import FAILURES, Attempt, Outcome
from reprieve.results.report import FAILED_OUTSIDE
from reprieve.runners.processes import (
    Cancelled,
    ProcessEnding,
    cancelled_by_signals,
    last_words,
    run_process,
    wait_out_a_signal,
    write_whole,
)
from reprieve.runners.ranks import as_one_ending
from reprieve.runners.stage.order import SUMMARY, ProcessNotes, StageOrder, attempts_in, journal_path
from reprieve.runners.stage.parts import Part, parts_of
from reprieve.runners.watch import Watch, read_so_far
from reprieve.suite.roots import Roots, as_argument, paths_to_collect
from reprieve.suite.starts import USUAL, Starts
from reprieve.text import counted
from reprieve.waivers.arguments import other_options
from reprieve.waivers.entry import Entry
from reprieve.waivers.grammar import parse_line
from reprieve.waivers.ids import file_of, holds
from reprieve.waivers.render import render_line

_NO_TESTS = 5
_NOT_RETRIED_BY_DEFAULT = (IMPORT, TIMEOUT)  # the one comes back, and the other is dear


class _OutOfTime(Exception):
    """The stage has had its time."""


class Worker:
    """Starts one stage's pytest processes, one after another."""

    def __init__(self, workspace: Path, log: Path, cancel: threading.Event) -> None:
        self._workspace = workspace
        self._log = log
        self._cancel = cancel
        self._order = StageOrder.load(workspace)
        config = find_config(Path(self._order.folder))
        self._roots = Roots(config.roots)
        starts = tuple(Start(**one) for one in self._order.starts)
        self._tables = {start.path: start for start in (USUAL, *starts)}
        self._starts = Starts(config._replace(starts=starts))
        self._kinds = Kinds(config.triage.kinds)
        self._entries = list(filter(None, map(parse_line, self._order.entries)))
        self._seconds_left = self._order.stage_seconds
        self._parent = os.getppid()
        self._numbers = itertools.count(1)
        self._unjudged: set[Part] = set()  # a failure kept the session's own check from seeing their tests
        # By a test and its variant: its last attempt, and the part that it is in.
        self._last: dict[tuple[str, str], tuple[Attempt, Part]] = {}
        self._problems: list[str] = []
        self._excused: set[str] = set()

    def run(self) -> None:
        try:
            for part in parts_of(self._entries, self._order.targets, self._roots, self._starts):
                self._finish(part, None)
            self._retry(RetryPolicy(**self._order.retry))
        except _OutOfTime:
            self._problems.append(f"it did not end within its time limit of {self._order.stage_seconds:,.0f} s")
        except ReprieveError as error:
            self._problems.append(str(error))
        self._sum_up()
        write_whole(self._workspace / SUMMARY, json.dumps(list(dict.fromkeys(self._problems))))

    def _finish(self, part: Part, only: set[str] | None) -> None:
        """Run the part's tests that have not run, or else `only` those, in as many processes as it takes."""
        ran: set[str] = set()
        while True:
            path = journal_path(self._workspace, next(self._numbers))
            ending, was_paused = self._process(part, only and only - ran, path)
            journal = read_so_far(path)
            notes = ProcessNotes(_death(journal, ending), ending.timed_out, self._collateral(journal))
            # pytest-timeout counts the time for which Slurm has suspended the job.
            hit = [one.test for one in journal.attempts() if was_paused and one.failure and one.failure.timed_out]
            notes.collateral += (excused := [test for test in hit if test not in self._excused])
            self._excused.update(excused)
            attempts = list(attempts_in(journal, notes))
            fresh = {one.test for one in attempts if one.test in journal.results} - ran
            ran |= fresh
            left = journal.results.keys() - ran
            idle = 0 if fresh else len(left)
            problems = self._unexplained(journal, ending, attempts, idle) if journal.planned and not excused else []
            is_unjudged = bool(journal.planned.get("judges_session") and ending.code)
            has_shared_error = any(one.failure and one.failure.shared_by for one in attempts)
            notes.is_tainted = bool(problems) or has_shared_error or is_unjudged
            self._unjudged |= {part} if is_unjudged else set()
            if journal.exit_status is None:
                self._tell_the_log(attempts)
            notes.save(path)
            if not journal.planned:
                return self._take_false_start(part, only, ending)
            self._last |= {(one.test, part.variant): (one, part) for one in attempts}
            self._problems += problems
            if not left or not (fresh or excused):
                return None if only else self._take_unknown(part, journal.planned["unknown"])

    def _take_unknown(self, part: Part, unknown: dict[str, str]) -> None:
        """pytest passes over a named file if a folder around it is named too, and its search would not find it."""
        if targets := self._order.targets:  # only the entries within them were collected in full
            whole = {entry.test for entry in part.entries if _is_within(entry, targets)}
            unknown = {test: message for test, message in unknown.items() if test in whole}
        folders = [path for entry in part.entries for path in entry.paths if entry.test not in unknown]
        hidden = []
        for entry in (one for one in part.entries if one.test in unknown):
            path = entry.paths[0]
            is_in_a_folder = any(file_of(one) != file_of(path) and holds(one, path) for one in folders)
            if is_in_a_folder and self._roots.locate(path):
                hidden.append(entry)
        hidden_tests = {entry.test for entry in hidden}
        self._problems += (message for test, message in unknown.items() if test not in hidden_tests)
        if hidden:
            self._finish(part._replace(entries=tuple(hidden)), None)

    def _unexplained(self, journal: Journal, ending: ProcessEnding, attempts: list[Attempt], idle: int) -> list[str]:
        """What went wrong with no test to account for it. A retry must not make that green."""
        if journal.failed_outside:
            return [f"{FAILED_OUTSIDE}: {last_words(self._log)}"]
        outcomes = {attempt.test: attempt.outcome for attempt in attempts}.values()  # a rerun's last
        has_crashed = Outcome.CRASHED in outcomes
        if ending.timed_out or ending.code != journal.exit_status:  # it died, or failed as it exited
            is_explained = has_crashed and journal.exit_status is None
        else:
            # A process that was poisoned under an XFAIL waiver stops with code 1 or 2, and no failure.
            codes = (0, _NO_TESTS, *((1, 2) if self._was_poisoned(journal) else ()))
            is_explained = (
                has_crashed or ending.code in codes or (ending.code == 1 and not FAILURES.isdisjoint(outcomes))
            )
        if is_explained and not idle:
            return []
        how = "hung" if ending.timed_out else f"ended with {ending}"
        never_ran = f", and {counted(idle, 'test')} never ran" if idle else ""
        return [f"pytest {how} outside the tests{never_ran}: {last_words(self._log)}"]

    def _tell_the_log(self, attempts: list[Attempt]) -> None:
        """pytest prints its failures only at its end."""
        with self._log.open("a", encoding="utf-8", errors="replace") as log:
            for one in attempts:
                if one.outcome in FAILURES and one.failure:
                    parts = (f"\n____ {one.test} ____", one.failure.text or one.failure.whole, one.failure.output)
                    print(*filter(None, parts), sep="\n", file=log)

    def _sum_up(self) -> None:
        """Or the log would end with the totals of the last process alone."""
        failed = [one for one, _ in self._last.values() if one.outcome in FAILURES]
        lines = [f"FAILED {one.test} - {one.failure.headline[:200] if one.failure else ''}" for one in failed]
        lines += [f"ERROR: {problem}" for problem in dict.fromkeys(self._problems)]
        totals = f"==== all processes of the stage: {len(failed)} failed, {len(self._last) - len(failed)} did not ===="
        if lines and next(self._numbers) > 2:
            with self._log.open("a", encoding="utf-8", errors="replace") as log:
                print("", *lines, totals, sep="\n", file=log)

    def _was_poisoned(self, journal: Journal) -> bool:
        failures = [one.failure for one in journal.results.values() if one.failure]
        return any(self._order.job.get("has_ranks") or self._kinds.poison_in(failure) for failure in failures)

    def _take_false_start(self, part: Part, only: set[str] | None, ending: ProcessEnding) -> None:
        """An import killed the process. Halve the files until it harms only its own entries."""
        files = sorted({file_of(entry.paths[0]) for entry in part.entries})
        if len(files) > 1 and only is None and (ending.code < 0 or ending.timed_out) and not self._order.job["shard"]:
            first = set(files[: len(files) // 2])
            for is_first in (True, False):
                half = [entry for entry in part.entries if (file_of(entry.paths[0]) in first) == is_first]
                self._finish(part._replace(entries=tuple(half)), None)
        else:
            where = f" of {files[0]}" if len(files) == 1 else ""
            self._problems.append(f"pytest could not collect the tests{where} ({ending}): {last_words(self._log)}")

    def _retry(self, policy: RetryPolicy) -> None:
        for _ in range(policy.times):
            failed = [(test, *pair) for (test, _), pair in self._last.items() if pair[0].outcome in FAILURES]
            if len(failed) > policy.max_failures:
                return
            again: dict[Part, set[str]] = {}
            for test, attempt, part in failed:
                if self._may_retry(attempt, policy):
                    again.setdefault(part, set()).add(test)
            for (test, _), (attempt, part) in self._last.items():
                if part in again and part in self._unjudged and attempt.outcome not in FAILURES:
                    again[part].add(test)
            for part, tests in again.items():
                self._finish(part, tests)

    def _may_retry(self, attempt: Attempt, policy: RetryPolicy) -> bool:
        if (
            attempt.failure is None
            or attempt.failure.phase == "collect"
            or attempt.failure.shared_by  # alone, the test would not show what the others did to the fixture
            or (attempt.duration or 0) > policy.max_duration
        ):
            return False
        kind = self._kinds.of(attempt.failure)
        return kind != INFRASTRUCTURE and (
            kind in policy.kinds if policy.kinds else kind not in _NOT_RETRIED_BY_DEFAULT
        )

    def _process(self, part: Part, only: set[str] | None, path: Path) -> tuple[ProcessEnding, bool]:
        """Also whether it was suspended for a while."""
        recipe = self._order.recipes[part.start].for_process(
            path, lambda: self._starts.ids_for_list(self._tables[part.start], part.entries)
        )
        command = [
            *recipe.command,
            *part.options,
            f"--reprieve-journal={path}",
            f"--reprieve-job={self._write_job(part, only, path)}",
            *self._paths(part, only),
        ]
        limits = [60 * entry.timeout_minutes for entry in part.entries if entry.timeout_minutes]
        watch = Watch(path, self._order.test_seconds, shortest=min(limits, default=None))

        def is_stuck() -> bool:
            if os.getppid() != self._parent:  # whoever wanted the result was killed
                self._cancel.set()
            is_overdue = watch(True)
            if watch.seconds_run > self._seconds_left:
                raise _OutOfTime
            return is_overdue

        environment = os.environ | recipe.environment(os.environ)
        ending = run_process(command, Path(recipe.folder), environment, self._log, is_stuck, self._cancel)
        wait_out_a_signal(ending, self._cancel)
        watch(True)  # to see a pause that it has ended in
        self._seconds_left -= watch.seconds_run
        return as_one_ending(path, ending), watch.was_paused

    def _write_job(self, part: Part, only: set[str] | None, journal: Path) -> Path:
        def write_list(suffix: str, entries: Sequence[Entry]) -> str | None:
            path = journal.with_suffix(suffix)
            path.write_text("".join(render_line(entry) + "\n" for entry in entries), encoding="utf-8")
            return str(path) if entries else None

        isolated = [
            one
            for one in self._entries
            if one.isolation and not (part.is_isolated or part.is_apart) and other_options(one) == part.options
        ]
        job = self._order.job | {"list": write_list(".txt", part.entries), "avoid": write_list(".isolated", isolated)}
        job["variant"] = part.variant
        job["elsewhere"] = [] if part.variant else self._order.elsewhere
        if only is None:
            job["seen"] = [test for test, variant in self._last if variant == part.variant]
        else:
            job.update(only=sorted(only), shard=None, done={})
        path = journal.with_suffix(".job")
        path.write_text(json.dumps(job), encoding="utf-8")
        return path

    def _paths(self, part: Part, only: set[str] | None) -> list[str]:
        own = [path for entry in part.entries for path in entry.paths]
        start, recipe = self._tables[part.start], self._order.recipes[part.start]
        targets = [one for one in self._order.targets if own or self._starts.of(one) == start]
        near = [one for one in targets if not own or any(holds(file_of(path), one) for path in own)]
        paths = paths_to_collect(only or near or own, self._roots, Path(recipe.folder))
        if own and not paths and "--pyargs" not in recipe.command:
            return ["--ignore-glob=*"]  # no file exists, and with no path pytest would import the whole suite
        if own or paths:
            return paths
        whole = self._starts.path_of(start)
        named = [] if whole == Path(recipe.folder) else [as_argument(whole, Path(recipe.folder))]
        return [*(f"--ignore={path}" for path in self._starts.within(start)), *named]

    def _collateral(self, journal: Journal) -> list[str]:
        poisoning, found = Poisoning(self._kinds), []
        for position, one in enumerate(journal.attempts()):
            if one.failure and poisoning.culprit_of(one.test, one.failure, one.worker, position) is not None:
                found.append(one.test)
        return found


def _is_within(entry: Entry, targets: list[str]) -> bool:
    return all(any(holds(target, path) for target in targets) for path in entry.paths)


def _death(journal: Journal, ending: ProcessEnding) -> list[str] | None:
    if ending.timed_out:
        return ["Timeout", "no end within the time limit"]
    if journal.exit_status is None:
        return ["Crash", f"the process died ({ending})"]
    is_stopped = any(result.outcome is Outcome.INTERRUPTED for result in journal.results.values())
    return ["Crash", "pytest stopped in the middle of the test"] if is_stopped else None


if __name__ == "__main__":
    try:
        Worker(Path(sys.argv[1]), Path(sys.argv[2]), cancelled_by_signals()).run()
    except Cancelled:
        sys.exit(1)
