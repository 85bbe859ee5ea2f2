"""What loading the plugin adds to a pytest run of two tests."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import PYTEST, WITHOUT_REPRIEVE, Figure, compare_on_one_core, cost, require

LIMIT_MS = 30


def measure(folder: Path) -> Iterator[Figure]:
    idle, waived = folder / "idle", folder / "waived"
    for project in (idle, waived):
        project.mkdir()
        (project / "test_a.py").write_text("def test_1(): pass\ndef test_2(): pass\n")
    (waived / "waives.txt").write_text("test_a.py::test_2 SKIP (BUG-1) # since=2026-03-02\n")
    require("1 waived" in cost([*PYTEST, "-q"], waived).output, "the waiver to apply")
    read_only = _as_in_a_read_only_image(folder / "bytecode", waived)
    yield _added_time("loading the plugin", PYTEST, idle, LIMIT_MS)
    yield _added_time("loading the plugin, read-only", read_only, idle, LIMIT_MS)
    yield _added_time("loading it and applying a list", PYTEST, waived)
    yield _added_time("loading it and applying a list, read-only", read_only, waived)


def _as_in_a_read_only_image(cache: Path, project: Path) -> list[str]:
    """A pytest that finds Python's bytecode, and cannot cache what its assertion rewriting makes of the plugin."""
    python = [sys.executable, "-X", f"pycache_prefix={cache}"]
    cost([*python, "-m", "pytest", "--assert=plain"], project)
    cost([*python, "-m", "pytest", *WITHOUT_REPRIEVE], project)
    return [*python, "-B", "-m", "pytest"]


def _added_time(name: str, pytest: list[str], project: Path, limit: int | None = None) -> Figure:
    result = compare_on_one_core(
        31,
        lambda: cost([*pytest, "-q"], project).seconds,
        lambda: cost([*pytest, "-q", *WITHOUT_REPRIEVE], project).seconds,
    )
    detail = f"{result.ratio:.3f} times bare pytest's {1000 * result.baseline:.0f} ms"
    return Figure(name, 1000 * result.baseline * (result.ratio - 1), "ms more", detail, at_most=limit)
