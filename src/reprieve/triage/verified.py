"""What `verify --base` found on each leg, as a section of the comment on a change."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from reprieve.errors import ReprieveError
from reprieve.evidence.release import Health
from reprieve.files import read_bytes
from reprieve.markdown import bullets, code, fenced
from reprieve.text import capped, counted

_MOST_TESTS, _LONGEST = 10, 500


class _Failure(msgspec.Struct):
    error: str
    command: str


class _Test(msgspec.Struct):
    test: str
    verdict: Health
    runs: int
    failures: int
    upper_bound: float
    doubt: str | None
    diagnosis: str | None
    failure: _Failure | None
    company: list[str]
    needs: list[str]


class _Leg(msgspec.Struct):
    platform: str
    python: str
    tests: list[_Test]


class Verified(NamedTuple):
    """A pull request's own jobs wrote the files, so every word in them is shown as code."""

    legs: list[_Leg]
    unfinished: list[str]  # the files of those that gave no answer

    def with_verdict(self, verdict: Health) -> dict[str, list[tuple[str, _Test]]]:
        """By test, with each leg's name. A test counts under its worst verdict."""
        found: dict[str, list[tuple[str, _Test]]] = {}
        for leg in self.legs:
            for one in leg.tests:
                found.setdefault(one.test, []).append((f"{leg.platform}, Python {leg.python}"[:_LONGEST], one))
        worst = [Health.FAILING, Health.INCONCLUSIVE, Health.HEALTHY].index
        return {
            test: [pair for pair in own if pair[1].verdict is verdict]
            for test, own in found.items()
            if min((one.verdict for _, one in own), key=worst) is verdict
        }


def read_verified(paths: Iterable[Path]) -> Verified:
    """One file for each leg."""
    found = Verified([], [])
    for path in paths:
        try:
            found.legs.append(msgspec.json.decode(read_bytes(path), type=_Leg))
        except (ReprieveError, ValueError, RecursionError, msgspec.MsgspecError):
            found.unfinished.append(path.stem)
    return found


def section(verified: Verified) -> list[str]:
    """Blocks of Markdown; none if no leg was to verify."""
    if not verified.legs and not verified.unfinished:
        return []
    tests = {verdict: verified.with_verdict(verdict) for verdict in Health}
    parts = ["### New and edited tests"]
    parts += [f"**Incomplete:** {code(name)} did not finish its trials; see its log." for name in verified.unfinished]
    if any(tests.values()):
        parts.append(", ".join(f"{len(tests[verdict]):,} {verdict}" for verdict in Health) + ".")
    elif verified.legs:
        parts.append("This change adds or edits no test.")
    for results in list(tests[Health.FAILING].values())[:_MOST_TESTS]:
        parts += _failing(results)
    if (more := len(tests[Health.FAILING]) - _MOST_TESTS) > 0:
        parts.append(f"And {counted(more, 'more failing test')}.")
    if unsure := [_inconclusive(results) for results in tests[Health.INCONCLUSIVE].values()]:
        parts += ["These are not proven, and do not block the change:", bullets(unsure, _MOST_TESTS)]
    return parts


def _failing(results: list[tuple[str, _Test]]) -> list[str]:
    one = results[0][1]
    legs = "; ".join(capped([code(leg) for leg, _ in results], _MOST_TESTS))
    facts = [f"It failed {one.failures:,} of {counted(one.runs, 'run')}."] if one.failures else []
    facts += [f"Diagnosis: {_short(one.diagnosis)}."] if one.diagnosis else []
    if others := one.needs or one.company:
        facts.append(f"The other tests in that: {', '.join(capped(list(map(_short, others)), 3))}.")
    parts = [" ".join([f"**Failing:** {_short(one.test)} on {legs}.", *facts])]
    if one.failure:
        parts += [_short(one.failure.error), "\n".join(fenced([one.failure.command[: 4 * _LONGEST]], "sh"))]
    return parts


def _inconclusive(results: list[tuple[str, _Test]]) -> str:
    leg, one = min(results, key=lambda pair: pair[1].runs)
    facts = [_short(one.doubt)] if one.doubt else []
    if one.runs and not one.failures:
        facts.append(
            f"{counted(one.runs, 'clean run')} cannot rule out a failure rate of up to {100 * one.upper_bound:.3g}%"
        )
    return f"{_short(one.test)} on {code(leg)}: {'; '.join(facts)}"


def _short(words: str) -> str:
    return code(words[:_LONGEST])
