"""A year in the life of a project, as its history would hold it."""

import random
import time
from collections.abc import Iterator
from xml.sax.saxutils import escape, quoteattr

from reprieve.history.exchange import OwnReport, OwnResult
from reprieve.history.queries import FailedAttempt, StoredReport
from reprieve.history.schema import COUNTS, EXPECTED, FAILED, PASSED, SKIPPED
from reprieve.history.sweeps import Finding, StoredSweep
from reprieve.results.conditions import Launch
from reprieve.results.outcomes import Failure

DAY, DAYS, RUNS_A_DAY = 86400, 365, 10
_FIRST_TESTS, _NEW_TESTS_A_DAY = 9100, 5  # so it has 10,000 on average
_FLAKE_RATE, _WAIVED_FLAKE_RATE, _MOST_TRIALS, _WORKERS = 0.05, 0.15, 30, 4
_WORDS = """account batch cache client column config cursor decode encode event export field filter format group header
index layout merge parse policy query record render request retry schema session socket stream table token update value
window worker""".split()  # noqa: SIM905
_ERRORS = ("AssertionError", "TimeoutError", "KeyError", "ConnectionResetError", "ValueError")
_USUAL = {"id": 0, "source": "run.jsonl", "host": None, "problem": None, "is_pruned": False, "only_measures": False}
_USUAL |= {"platform": "linux", "platforms": "linux x86_64", "python": "3.12", "launch": Launch(("-n", "4"))}


class Year:
    """Half of the runs are on main. Four workers share each, and every failure's text is new."""

    def __init__(self) -> None:
        self.began = time.time() - DAYS * DAY
        self._chance = chance = random.Random(1)
        self._files = [f"tests/{self._words(1)}/test_{self._words(2)}.py" for _ in range(400)]
        self._seconds = {self._new_test(number): chance.lognormvariate(-4, 1.5) for number in range(_FIRST_TESTS)}
        special = chance.sample(list(self._seconds), 350)
        self.flaky, self._skipped, self.waived = special[:100], special[100:300], special[300:]
        self._xfails = self.waived[:25]
        self._waived_on = {test: day for day, test in enumerate(self.waived[25:])}  # a SKIP hides all later failures
        self._rates = {test: 1 if number % 2 else _WAIVED_FLAKE_RATE for number, test in enumerate(self.waived)}
        self._frames = {test: [self._frame() for _ in range(chance.randint(3, 9))] for test in special}
        self._versions = {"python": "3.12.4"} | {self._words(2).replace("_", "-"): "1.0" for _ in range(80)}
        self._timings = [self._timed() for _ in range(RUNS_A_DAY)]

    @property
    def lines(self) -> list[str]:
        return [f"{test} {'XFAIL' if test in self._xfails else 'SKIP'} (BUG-1)" for test in self.waived]

    def runs(self, day: int) -> Iterator[OwnReport]:
        if day % 7 == 0:
            self._versions = self._versions | {self._chance.choice(list(self._versions)[1:]): f"1.{day}"}
            self._timings = [self._timed() for _ in range(RUNS_A_DAY)]
        for number, timing in enumerate(self._timings):
            if number < _NEW_TESTS_A_DAY:
                test = self._new_test(len(self._seconds))
                self._seconds[test] = 0.02
                for one in self._timings:
                    one[test] = OwnResult(test, True, PASSED, 1, 0.02, False, None, len(one), 0)
            results, errors = dict(timing), []
            for test, outcome, xfail, has_failed in self._endings(day):
                results[test] = results[test]._replace(outcome=outcome, xfail=xfail)
                errors += [results[test]] * has_failed
            moment, branch = self.began + day * DAY + number * 3600, f"topic-{day}-{number}" if number % 2 else "main"
            yield self._report(list(results.values()), errors, time=moment, branch=branch, is_trial=False)

    def trials(self, day: int) -> Iterator[OwnReport]:
        """A sweep tries each waived test until it fails."""
        left = self.waived
        for number in range(_MOST_TRIALS):
            outcomes = {test: FAILED if self._chance.random() < self._rates[test] else PASSED for test in left}
            results = [OwnResult(test, True, outcomes[test], 1, self._time(test), False, PASSED, 0, 0) for test in left]
            errors = [one._replace(position=at) for at, one in enumerate(results) if one.outcome == FAILED]
            moment = self.began + (day + 0.9) * DAY + number
            yield self._report(results, errors, time=moment, branch="main", is_trial=True, hash_seed=int(moment))
            if not (left := [test for test in left if outcomes[test] == PASSED]):
                return

    def sweep(self, day: int) -> StoredSweep:
        findings = [Finding(line, "keep", [line.split()[0]], {}, False) for line in self.lines]
        return StoredSweep(self.began + (day + 0.95) * DAY, self._hex(32), "linux", "linux", self._versions, findings)

    def _endings(self, day: int) -> Iterator[tuple[str, int, int | None, bool]]:
        yield from ((test, SKIPPED, None, False) for test in self._skipped)
        yield from ((test, FAILED, None, True) for test in self.flaky if self._chance.random() < _FLAKE_RATE)
        for test in self._xfails:
            is_failing = self._chance.random() < self._rates[test]
            yield (test, SKIPPED, FAILED, True) if is_failing else (test, PASSED, PASSED, False)
        for test, waived_on in self._waived_on.items():
            if day >= waived_on:
                yield (test, FAILED, None, True) if day == waived_on else (test, SKIPPED, None, False)

    def _report(self, results: list[OwnResult], failed: list[OwnResult], **fields) -> OwnReport:
        outcomes = [one.outcome for one in results]
        counts = {name: outcomes.count(code) for code, name in enumerate(COUNTS)}
        names = {"identity": self._hex(64), "commit_sha": self._hex(40)}
        report = StoredReport(**_USUAL, **names, **counts, versions=self._versions, **fields)
        errors = []
        for one in failed:
            ending, failure = EXPECTED if one.xfail == FAILED else FAILED, self._failure(one.test)
            errors.append(FailedAttempt(report, one.position, one.test, True, ending, one.outcome, failure, None))
        return OwnReport(report, results, errors)

    def _timed(self) -> dict[str, OwnResult]:
        """Workers take the tests in batches, as they become free."""
        found, worker = {}, 0
        for position, test in enumerate(sorted(self._seconds, key=lambda test: test.partition("::")[0])):
            if position % 25 == 0 or position <= _WORKERS:
                worker = position if position < _WORKERS else self._chance.randrange(_WORKERS)
            found[test] = OwnResult(test, True, PASSED, 1, self._time(test), False, None, position, worker)
        return found

    def _time(self, test: str) -> float:
        return self._seconds[test] * self._chance.uniform(0.7, 1.4)

    def _failure(self, test: str) -> Failure:
        kind, frames = _ERRORS[len(test) % len(_ERRORS)], self._frames[test]
        message = f"{test.rpartition('_')[2][:5]} got {self._chance.random():.6f} from /tmp/tmp{self._hex(8)}"
        text = "".join(f"self = <Client object at 0x7f{self._hex(10)}>\n\n{frame}" for frame in frames)
        log = (f"INFO {self._chance.random():.6f} {self._words(3)} id={self._hex(8)}\n" for _ in range(8))
        return Failure(kind, message, f"{text}E   {kind}: {message}", output="".join(log))

    def _frame(self) -> str:
        source = "".join(f"        {self._words(1)} = self.{self._words(2)}({self._words(1)})\n" for _ in range(6))
        return f"    def {self._words(2)}(self):\n{source}\nsrc/app/{self._words(2)}.py:{len(source)}: \n{'_ ' * 40}\n"

    def _new_test(self, number: int) -> str:
        return f"{self._chance.choice(self._files)}::test_{self._words(3)}[{number}]"

    def _words(self, number: int) -> str:
        return "_".join(self._chance.choices(_WORDS, k=number))

    def _hex(self, length: int) -> str:
        return f"{self._chance.getrandbits(4 * length):0{length}x}"


def as_junit(run: OwnReport) -> str:
    failures, cases = {one.test: one.failure for one in run.errors}, []
    for result in run.results:
        file, _, name = result.test.partition("::")
        ending = '<skipped message="not here"/>' if result.outcome == SKIPPED else ""
        if result.outcome == FAILED:
            failure = failures[result.test]
            ending = f"<failure message={quoteattr(failure.whole)}>{escape(failure.text)}</failure>"
        names = f'classname="{file.removesuffix(".py").replace("/", ".")}" name="{name}"'
        cases.append(f'<testcase {names} time="{result.seconds:.3f}">{ending}</testcase>')
    return f'<testsuites><testsuite name="pytest">{"".join(cases)}</testsuite></testsuites>'
