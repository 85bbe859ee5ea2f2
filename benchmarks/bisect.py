"""`bisect` on seeded git histories, each with one commit that makes a test fail for 30% of hash seeds."""

import random
import statistics
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.measuring import REPRIEVE, Figure, cost, git, json_in

HISTORIES, COMMITS = 20, 32
TEST = "import lib\n\ndef test_x():\n    assert not lib.BROKEN or hash('x') % 10 >= 3\n"


def measure(folder: Path) -> Iterator[Figure]:
    with ThreadPoolExecutor(2) as threads:
        results = list(threads.map(lambda seed: _search(folder / str(seed), seed), range(HISTORIES)))
    detail = f"{COMMITS} commits each; a median of {statistics.median(runs for _, runs in results):.0f} runs"
    yield Figure("bisect", sum(is_right for is_right, _ in results), f"of {HISTORIES} found", detail, at_least=19)


def _search(folder: Path, seed: int) -> tuple[bool, int]:
    folder.mkdir()
    git(folder, "init", "--quiet")
    (folder / "test_a.py").write_text(TEST)
    culprit, commits = random.Random(seed).randrange(1, COMMITS), []
    for number in range(COMMITS):
        (folder / "lib.py").write_text(f"BROKEN = {number >= culprit}  # {number}\n")
        git(folder, "add", "--all")
        git(folder, "commit", "--quiet", "--message", f"Change {number}")
        commits.append(git(folder, "rev-parse", "HEAD"))
    arguments = ["bisect", "test_a.py::test_x", "--good", commits[0], "--bad", "HEAD", f"--seed={seed}", "--json"]
    found = json_in(cost([*REPRIEVE, *arguments], folder, (0, 3)))
    return found["commit"] == commits[culprit], sum(visit["runs"] for visit in found["visits"])
