from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reprieve.files import TextFile
from reprieve.waivers.dialects import TREE, TRTLLM
from reprieve.waivers.document import Document
from reprieve.waivers.formatting import formatted
from reprieve.waivers.matching import Matcher

GROUPS = {"hopper": ("H100", "sm90")}


def read(lines):
    return Document(TextFile("".join(f"{line}\n" for line in lines).encode(), Path("w")), needs_action=False)


def fmt(lines, matching=TREE):
    return formatted(read(lines), matching, GROUPS)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "full:sm90/a SKIP|b SKIP|full:B200_PCIe/a SKIP||full:B200/a SKIP|Z SKIP",
            "Z SKIP|b SKIP|full:B200/a SKIP|full:B200_PCIe/a SKIP|full:sm90/a SKIP",
        ),
        ("# on b|# more|b SKIP|# on a||a SKIP|# end", "# on a|a SKIP|# on b|# more|b SKIP|# end"),
        ("|# header|||# on b|b SKIP|a SKIP", "# header||a SKIP|# on b|b SKIP"),
        ("# Copyright us|b SKIP|a SKIP", "# Copyright us|a SKIP|b SKIP"),
        ("  a.py::t[x  y]\tskip\u00a0 (two  spaces)  #note ", "a.py::t[x  y] SKIP (two  spaces) # note"),
        ('.\\a.py  SKIP|b -k "x  y"   SKIP', '.\\a.py  SKIP|b -k "x  y" SKIP'),
        ("# needs a license server|b SKIP|a SKIP", "a SKIP|# needs a license server|b SKIP"),
        ("b SKIP (open|a SKIP", "a SKIP|b SKIP (open"),
        ("a XFAIL (B-2)|a SKIP (B-1)", "a XFAIL (B-2)|a SKIP (B-1)"),
        ("full:sm90/a XFAIL|full:H100/a SKIP", "full:sm90/a XFAIL|full:H100/a SKIP"),
        ("full:H100/a XFAIL|full:A10/a SKIP", "full:A10/a SKIP|full:H100/a XFAIL"),
    ],
)
def test_what_fmt_does(before, after):
    assert "|".join(fmt(before.split("|"))) == after


def test_a_real_sorted_file_is_left_alone(corpus):
    lines = (corpus / "trtllm/waives-recent.txt").read_text().splitlines()
    assert fmt(lines, TRTLLM) == lines
    assert sorted(fmt(lines[::-1], TRTLLM)) == lines


WAIVERS = st.builds(
    "{}{}{}{} (B-{})".format,
    st.sampled_from(["", "", "full:H100/", "full:A10/", "full:sm90/", "full:hopper/", "full:linux/", "full:H100-1/"]),
    st.sampled_from(["u", "u/a.py", "./u/a.py", "u/a.py::t", "u/a.py::t[1]", "u -k x", "u -m y", "z/ u/a.py"]),
    st.sampled_from([" ", "\t", " ISOLATION "]),
    st.sampled_from(["SKIP", "XFAIL", "skip"]),
    st.integers(1, 3),
)
FILES = st.lists(WAIVERS | st.sampled_from(["", " ", "# one", "# two", "# Copyright us", "broken ("]), max_size=12)


@given(FILES, st.sampled_from([TREE, TRTLLM]))
def test_fmt_loses_nothing_changes_no_winner_and_is_settled_after_one_run(lines, matching):
    def contents(lines):
        entries = sorted(repr(entry._replace(line=0)) for entry in read(lines).entries)
        return entries, sorted(line for line in lines if line.startswith(("#", "broken")))

    def winners(lines):
        matcher = Matcher(read(lines).entries, matching)
        machines = [{"H100", "H100-1", "sm90", "hopper", "linux"}, {"A10", "linux"}, {"A10", "sm90", "hopper"}, set()]
        found = (
            matcher.winner([test], {None, *names}.__contains__)
            for test in ("u/a.py::t[1]", "u/a.py::s", "u/b.py::t")
            for names in machines
        )
        return [entry and (entry.action, entry.reason) for entry in found]

    once = fmt(lines, matching)
    assert contents(once) == contents(lines)
    assert winners(once) == winners(lines)
    assert fmt(once, matching) == once
