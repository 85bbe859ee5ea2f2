"""One pytest on each rank of a Slurm job, read as if it were a single process."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from reprieve.results.journal import DEATH, Journal
from reprieve.results.outcomes import FAILURES, Attempt, Outcome, Result
from reprieve.runners.processes import ProcessEnding
from reprieve.suite.stages import Stage
from reprieve.waivers.ids import holds

_FIRST_FAILURE = "first-failure"
# srun ends the other ranks once one has failed, and its own exit code may be that of any of them.
_ON_EACH_RANK = (
    'folder=$1 rank=$SLURM_PROCID; shift; [ "$rank" = 0 ] || set -- "$@" "--reprieve-journal=$folder/$rank.jsonl"; '
    f'"$@" || {{ code=$?; set -C; echo "$rank $code" 2>/dev/null >"$folder/{_FIRST_FAILURE}"; exit $code; }}'
)
_WORST_FIRST = (Outcome.XFAILED, Outcome.SKIPPED, Outcome.FLAKY, Outcome.XPASSED, Outcome.PASSED)


def srun_options(stage: Stage) -> list[str]:
    counts = (f"--nodes={stage.nodes}", f"--ntasks={stage.ranks}", f"--ntasks-per-node={stage.ranks // stage.nodes}")
    return [*counts, "--kill-on-bad-exit=1", "--label"]


def on_each_rank(folder: str) -> list[str]:
    """The words before a rank's command. Rank 0 keeps the journal that it is given, and the others' go in `folder`."""
    return ["sh", "-c", _ON_EACH_RANK, "sh", folder]


def ranks_folder(journal: Path) -> Path:
    return journal.with_suffix(".ranks")


def expect_ranks(journal: Path, ranks: int) -> None:
    """So that a rank which was ended before it began still counts as one that has passed nothing."""
    ranks_folder(journal).mkdir()
    for rank in range(1, ranks):
        (ranks_folder(journal) / f"{rank}.jsonl").touch()


def journals_of(journal: Path) -> dict[int, Path]:
    others = ranks_folder(journal).glob("*.jsonl")
    return {0: journal} | dict(sorted((int(path.stem), path) for path in others))


def first_failure(journal: Path) -> tuple[int, int] | None:
    """The rank, and its exit code."""
    with suppress(OSError, ValueError):
        rank, code = map(int, (ranks_folder(journal) / _FIRST_FAILURE).read_bytes().split())
        return rank, code
    return None


def as_one_ending(journal: Path, ending: ProcessEnding) -> ProcessEnding:
    if ending.timed_out or ending.lost or not (first := first_failure(journal)):
        return ending
    return ending._replace(code=128 - first[1] if first[1] > 128 else first[1])  # as a shell tells of a signal


def as_one_journal(journals: dict[int, Journal], culprit: int | None) -> Journal:
    """A test has failed if it did so on any rank, and has passed only if it did so on all of them.

    `culprit` is the rank that failed first. What the others were in the middle of is no test's fault.
    """
    ranks = list(journals.values())
    lead = next((one for one in ranks if one.planned or one.selections), journals.get(culprit or 0, ranks[0]))
    merged = Journal(lead.session, selections=lead.selections, planned=lead.planned)
    blamed = _unended(journals, culprit)
    for test in dict.fromkeys(test for journal in ranks for test in journal.results):
        attempts = _verdict({rank: _result_in(one, test) for rank, one in journals.items()})
        is_in_doubt = not attempts or (culprit in journals and attempts[-1].outcome not in FAILURES)
        attempts = [blamed] if blamed and blamed.test == test and is_in_doubt else attempts
        merged.results[test] = Result(test, attempts)
        merged.order += ((test, index) for index in range(len(attempts)))
    for journal in ranks:
        merged.shared_teardowns |= journal.shared_teardowns
        merged.failed_outside |= journal.failed_outside
        for name, attempt in journal.collectors.items():
            if name not in merged.collectors or attempt.outcome in FAILURES:
                merged.collectors[name] = attempt
    statuses = [one.exit_status for one in ([journals[culprit]] if culprit in journals else ranks)]
    merged.exit_status = None if None in statuses else max(status or 0 for status in statuses)
    return merged


def _result_in(journal: Journal, test: str) -> Result:
    """A file that a rank could not import, or that skipped itself there, speaks for its tests."""
    if test in journal.results:
        return journal.results[test]
    if found := next((one for name, one in journal.collectors.items() if holds(name, test)), None):
        return Result(test, [replace(found, test=test)])
    left_out = Attempt(Outcome.SKIPPED, reason="a rank does not have it", test=test)
    return Result(test, [] if journal.exit_status is None else [left_out])


def _verdict(results: dict[int, Result]) -> list[Attempt]:
    ended = {rank: one for rank, one in results.items() if one.attempts and not _is_open(one.attempts[-1])}
    for rank, result in ended.items():
        if result.outcome in FAILURES:
            return [_on_rank(attempt, rank) for attempt in result.attempts]
    # A failure that its waiver forgives ends the others too.
    is_forgiven = any(one.outcome is Outcome.XFAILED and one.attempts[-1].waived for one in ended.values())
    if len(ended) < len(results) and not is_forgiven:
        return []
    return min(ended.values(), key=lambda result: _WORST_FIRST.index(result.outcome)).attempts


def _unended(journals: dict[int, Journal], culprit: int | None) -> Attempt | None:
    """The test that the culprit died in. With no such rank, that of the one which the others are waiting for."""
    suspects: Iterable[tuple[int, Journal]] = (
        [(culprit, journals[culprit])] if culprit in journals else journals.items()
    )
    for rank, journal in sorted(suspects, key=lambda pair: len(pair[1].order)):
        if running := next(filter(_is_open, journal.attempts()), None):
            return _on_rank(running, rank)
    return None


def _is_open(attempt: Attempt) -> bool:
    is_unended = attempt.outcome is Outcome.CRASHED and (attempt.failure or DEATH).message == DEATH.message
    return is_unended or attempt.outcome is Outcome.INTERRUPTED


def _on_rank(attempt: Attempt, rank: int) -> Attempt:
    if attempt.failure is None:
        return attempt
    output = "\n".join(filter(None, (attempt.failure.output, f"(on rank {rank})")))
    return replace(attempt, failure=replace(attempt.failure, output=output))
