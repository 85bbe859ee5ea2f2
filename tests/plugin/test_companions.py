"""Waivers beside subtests and pytest-repeat."""

import pytest

from reprieve import read_waivers

SUBTESTS = """
import unittest

class TestC(unittest.TestCase):
    def test_fails(self):
        for n in (0, 1):
            with self.subTest(n=n): assert n

    def test_skips_one(self):
        for n in (0, 1):
            with self.subTest(n=n): n or self.skipTest("not here")

    def test_skips_all(self):
        with self.subTest(): self.skipTest("not here")
"""


def test_a_waiver_for_a_case_holds_for_each_repeat_of_it(box):
    box.write("test_a.py", "import pytest\n@pytest.mark.parametrize('x', ['a', 'a-1'])\ndef test_p(x): pass")
    box.waive("test_a.py::test_p[a] SKIP")
    assert box.pytest("--count=2", plugins=["pytest_repeat"]).outcomes == {
        "test_p[a-1-2]": "skipped",
        "test_p[a-2-2]": "skipped",
        "test_p[a-1-1-2]": "passed",
        "test_p[a-1-2-2]": "passed",
    }


@pytest.mark.parametrize("source", [["--last-failed"], ["--from", "../log.txt"]])
def test_a_failed_subtest_can_be_waived(box, source):
    box.require_pytest(9, "subtests")
    box.write("test_a.py", SUBTESTS)
    box.write("../log.txt", box.pytest().out)
    box.reprieve("waive", *source, "--bug=B-1")
    assert [line.test for line in read_waivers("waives.txt")] == ["test_a.py::TestC::test_fails"]


def test_one_skipped_subtest_leaves_a_test_provable(box):
    box.require_pytest(9, "subtests")
    box.write("test_a.py", SUBTESTS)
    found = box.reprieve("verify", "test_a.py", "--max-rate=0.9", "--confidence=0.6", "--json").json
    assert {one["test"].rpartition("::")[2]: one["verdict"] for one in found["tests"]} == {
        "test_fails": "failing",
        "test_skips_one": "healthy",
        "test_skips_all": "inconclusive",
    }
