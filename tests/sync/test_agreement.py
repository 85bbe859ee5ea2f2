"""A fresh clone that has only synced comes to the verdicts of a history that holds every run."""

import random
import time
from pathlib import Path

import pytest

from reprieve.history import queries
from reprieve.history.evidence import StoredRelease, add_releases
from reprieve.history.storing import Origin, Store
from reprieve.release.gathering import decide_from_history
from reprieve.release.ledger import Ledger
from reprieve.results.conditions import Launch
from reprieve.results.outcomes import Attempt, Failure, Outcome
from reprieve.results.report import Report
from reprieve.sync import selection
from reprieve.waivers.document import load_waivers
from tests.clones import DAY, Remote

TESTS = [f"test_{number % 3}.py::test_{number}" for number in range(12)]
ACTIONS = dict(zip(TESTS, ["SKIP", "XFAIL"] * 4, strict=False))
LAST_DAY, WAIVED_ON = 120, (100, 45, 20)  # days ago
ERRORS = [
    *[Failure("KeyError", "'rope'", "lib/model.py:3: KeyError")] * 4,
    Failure("AssertionError", "assert 1 == 2", "test_0.py:9: AssertionError"),
    Failure("OSError", "No space left on device"),
]
LAUNCHES = [None, Launch(), Launch(), Launch(("--backend=gpu",)), Launch(("--from-a-plugin",))]


class World:
    """Tests that are healthy, flaky or broken by turns, on two Pythons, with a commit every few weeks."""

    def __init__(self, box, seed):
        self.chance = chance = random.Random(seed)
        self.waived_on = {test: chance.choice(WAIVED_ON) for test in ACTIONS}
        self._spells = {test: [chance.choice([0, 0, 0.3, 1]) for _ in range(3)] + [0] * 2 for test in TESTS}
        self._launches = chance.sample(LAUNCHES, 2)
        self.commits = {}
        box.write("reprieve.toml", "release = {max-rate = 0.4, confidence = 0.7}")
        box.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--backend')")
        for days_ago in (LAST_DAY, *WAIVED_ON):
            box.write(chance.choice(["lib/model.py", "lib/other.py", "test_0.py"]), f"# {days_ago}")
            box.waive(*(f"{test} {ACTIONS[test]} (B-1)" for test, day in self.waived_on.items() if day >= days_ago))
            self.commits[days_ago] = box.commit()

    def report(self, days_ago, *, is_trial=False, is_red=False):
        chance, python = self.chance, self.chance.choice(["3.11", "3.13"])
        waived = [test for test, day in self.waived_on.items() if day >= days_ago]
        tests = waived if is_trial else chance.sample(TESTS, len(TESTS) - chance.randrange(2))
        attempts, is_xml = [], chance.random() < 0.3 and not is_trial
        for test in tests:
            rate = 1 if is_red else self._spells[test][int(5 * (1 - days_ago / LAST_DAY) * 0.99)]
            failure = chance.choice(ERRORS) if chance.random() < rate else None
            action = "TRIAL" if is_trial else test in waived and not is_red and ACTIONS[test]
            worker = chance.choice(["gw0", "gw1"])
            for outcome, error in self._attempts(action, failure, is_xml):
                attempts.append(Attempt(outcome, 0.5, error, worker=worker, test=test))
        origin = Origin(
            commit_sha=self.commits[min(day for day in self.commits if day >= days_ago)],
            branch="main" if is_trial or chance.random() < 0.8 else "topic",
            platform="linux",
            python=python,
            launch=None if is_xml or is_trial else self._launches[chance.random() < 0.2],
            time=time.time() - days_ago * DAY,
            is_trial=is_trial,
            has_company=is_trial and chance.random() < 0.1,
        )
        return attempts, f"{chance.random()}", origin

    def _attempts(self, action, failure, is_xml):
        if action == "SKIP":
            return [(Outcome.SKIPPED, None)]
        if failure is None:
            return [(Outcome.XPASSED if action and not is_xml else Outcome.PASSED, None)]
        if action == "XFAIL":
            return [(Outcome.XFAILED, None if is_xml else failure)]
        return [(Outcome.FAILED, failure), (Outcome.PASSED, None)][: 1 + (self.chance.random() < 0.1)]


def store(clone, reports):
    project = clone.project
    with project.open_history() as database, database.writing():
        for attempts, identity, origin in reports:
            Store(database, project.kinds).add(Report(Path("run.jsonl"), iter(attempts), identity), origin)


def release_verdicts(clone):
    project, found = clone.project, {}
    ledger = Ledger(project, project.rule(), None)
    for line in load_waivers(project.config).waivers:
        decision = decide_from_history(line, ledger, [line.test], [])
        found[line.test] = decision.replacement, decision.kept_on
        for leg in ledger.platforms(line.test):
            proofs = ledger.standing(line.test, line, leg).proofs
            found[line.test, leg] = {
                one.setup.key: (one.tally, one.route, one.runs_left, _company(one, ledger)) for one in proofs
            }
    return found


def _company(proof, ledger):
    return proof.company and list(ledger.ran_in(proof.company.report, proof.company.process))


def triage_verdicts(clone):
    answer = clone.reprieve("triage", "--json").json
    keys = ("tests", "statuses", "kind", "last_good", "first_bad", "proposed")
    return [[group[key] for key in keys] for group in answer["groups"]]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(9))
def test_a_synced_clone_agrees_with_the_full_history(box, monkeypatch, seed):
    for module in (queries, selection):  # so that a short history has results that are too old for triage
        monkeypatch.setattr(module, "RECENT", 10)
    world = World(box, seed)
    remote, chance = Remote(box), world.chance
    days = sorted((chance.uniform(0.1, LAST_DAY) for _ in range(110)), reverse=True)
    reports = [world.report(day, is_trial=day < min(WAIVED_ON) * 4 and chance.random() < 0.4) for day in days]
    full, writers = remote.clone(), [remote.clone() for _ in range(3)]
    store(full, reports)
    released = [StoredRelease(chance.choice(TESTS), "*", time.time() - 70 * DAY, None, "manual", "", "")]
    for clone in (full, writers[0]):
        with clone.project.open_history() as database:
            add_releases(database, released)
    # In any order, some twice, and from checkouts whose lists were not today's.
    shares = [(chance.choice(writers), reports[start::5]) for start in (*range(5), 0)]
    for writer, share in chance.sample(shares, len(shares)):
        store(writer, share)
        writer.git("checkout", "--quiet", "--detach", chance.choice(list(world.commits.values())))
        writer.sync(*["--no-failure-texts"] * (seed % 3 == 2))
    writers[0].git("checkout", "--quiet", "main")
    assert writers[0].sync()["expired"]
    fresh, expected = remote.synced_clone(), release_verdicts(full)
    assert release_verdicts(fresh) == expected
    assert release_verdicts(writers[0]) == expected
    red = world.report(0, is_red=True)
    for clone in (full, fresh):
        store(clone, [red])
    fresh.sync("--no-push")
    assert triage_verdicts(fresh) == triage_verdicts(full)
