"""How often `verify --base` catches a new flake, and whether it blames a healthy test for an old one."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import REPRIEVE, Figure, cost, git, json_in, require

TRIES, OTHER_TRIES = 20, 3
# Each process draws anew, and a try is repeatable: its seed chooses the hash seeds.
OLD = """
import os, random
STATE = []
def fails(rate, salt): return random.Random(os.environ["PYTHONHASHSEED"] + salt).random() < rate
def test_old(): STATE.append("ready")
"""
BAD_NEIGHBOURS = """
def test_broken(): assert False
def test_flaky(): assert not fails(0.5, "old")
def test_leaning(): assert STATE
"""


def measure(folder: Path) -> Iterator[Figure]:
    def tries(name: str, old: str, body: str, number: int, *flags: str) -> list[dict]:
        (project := folder / name).mkdir()
        (project / "test_a.py").write_text(old)
        git(project, "init", "--quiet", "--initial-branch=main")
        git(project, "add", "--all")
        git(project, "commit", "--quiet", "--message=Old")
        (project / "test_a.py").write_text(f"{old}def test_new(): {body}\n")
        found = []
        for seed in range(1, number + 1):
            command = [*REPRIEVE, "verify", "--base=main", f"--seed={seed}", "--json", *flags]
            tests = json_in(cost(command, project, exit_codes=(0, 1, 3)))["tests"]
            require([one["test"] for one in tests] == ["test_a.py::test_new"], "only the new test to be chosen")
            found += tests
        return found

    caught = [one for one in tries("flake", OLD, "assert not fails(0.2, 'new')", TRIES) if one["verdict"] == "failing"]
    named, most = sum(one["diagnosis"] == "flaky" for one in caught), max((one["runs"] for one in caught), default=0)
    detail = f"it fails one run in five; {named} diagnosed as flaky, after at most {most} runs"
    yield Figure("new flake", len(caught), f"of {TRIES} seeded tries catch it", detail, at_least=19)

    found = tries("leaning", OLD, "assert STATE", OTHER_TRIES)
    named = sum(one["verdict"] == "failing" and one["needs"] == ["test_a.py::test_old"] for one in found)
    unit = f"of {OTHER_TRIES} seeded tries catch it"
    yield Figure("new test that needs its neighbour", named, unit, "and name that neighbour", at_least=OTHER_TRIES)

    found = tries("healthy", OLD + BAD_NEIGHBOURS, "pass", OTHER_TRIES)
    healthy, detail = sum(one["verdict"] == "healthy" for one in found), "beside a broken, a flaky and a dependent test"
    yield Figure("healthy new test", healthy, f"of {OTHER_TRIES} seeded tries prove it", detail, at_least=OTHER_TRIES)
