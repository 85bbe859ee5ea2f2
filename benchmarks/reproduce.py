"""`reproduce` in a generated suite of 3,000 tests, with one polluter and with two that only pollute together."""

import json
import random
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import ENVIRONMENT, PYTEST, REPRIEVE, Figure, cost, json_in, require

FILES, TESTS_IN_A_FILE, SUITES = 60, 50, 5
VICTIM = "test_zz.py::test_victim"


def measure(folder: Path) -> Iterator[Figure]:
    for name, polluters, most_runs in (("one polluter", 1, 16), ("a pair", 2, None)):
        runs = [_search(folder / f"{polluters}-{seed}", polluters, seed) for seed in range(SUITES)]
        detail = f"the most in {SUITES} suites of {FILES * TESTS_IN_A_FILE:,} tests; {min(runs)} at the least"
        yield Figure(f"reproduce, {name}", max(runs), "runs", detail, at_most=most_runs)


def fails_again(found: dict, folder: Path) -> bool:
    """Whether the command that `reproduce` printed fails in that test, when it is pasted into a shell."""
    command = f"{found['command']} -rfE"
    done = subprocess.run(command, shell=True, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, check=False)
    return done.returncode == 1 and any(f"{word} {found['test']}" in done.stdout for word in ("FAILED", "ERROR"))


def _search(folder: Path, polluters: int, seed: int) -> int:
    folder.mkdir()
    tests = [(f"test_{file:02}.py", f"test_{n:02}") for file in range(FILES) for n in range(TESTS_IN_A_FILE)][:-1]
    culprits = sorted(random.Random(seed).sample(tests, polluters))
    for file, name in tests:
        body = f"state.MARKS.append('{name}')" if (file, name) in culprits else "assert state"
        with (folder / file).open("a") as source:
            source.write(f"import state\ndef {name}():\n    {body}\n")
    (folder / "state.py").write_text("MARKS = []\n")
    (folder / "test_zz.py").write_text(f"import state\ndef test_victim():\n    assert len(state.MARKS) < {polluters}\n")
    cost([*PYTEST, "-q", "--junitxml=report.xml"], folder, (1,))
    found = json_in(cost([*REPRIEVE, "reproduce", VICTIM, "report.xml", "--json"], folder))
    require(found["tests"] == [*map("::".join, culprits), VICTIM], f"the polluters, not {json.dumps(found['tests'])}")
    require(fails_again(found, folder), "a command that fails")
    return found["runs"]
