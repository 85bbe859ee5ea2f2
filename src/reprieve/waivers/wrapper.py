"""TensorRT-LLM's wrapper: one test for each `unittest/` entry of a list, which runs that entry in an inner pytest.

A line for the wrapper would switch off all of its entry, so the tests that failed inside stand for it.
"""

from reprieve.waivers.grammar import read_if_possible
from reprieve.waivers.ids import holds

WRAPPER = "test_unittests.py::test_unittests_v2"
INNER_REPORTS = "results-sub-unittests"  # how the names of their XML files begin


def wrapped_entry(test: str) -> str | None:
    """The list entry that a wrapper runs."""
    return " ".join(test[len(WRAPPER) + 1 : -1].split()) if test.startswith(f"{WRAPPER}[") else None


def may_run(wrapper: str, test: str) -> bool:
    """A -k or -m is taken to select the test. A file that cannot be collected stands for those in it."""
    entry = read_if_possible(wrapped_entry(wrapper) or "")
    return entry is not None and any(holds(path, test) or holds(test, path) for path in entry.paths)


def why_no_line(wrapper: str) -> str:
    return (
        f"it only runs {wrapped_entry(wrapper)} in another pytest, and no test that failed there explains it;"
        " a line for it would switch all of that off"
    )
