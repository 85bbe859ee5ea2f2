from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reprieve.files import TextFile
from reprieve.waivers.bugs import Bugs
from reprieve.waivers.dialects import TREE
from reprieve.waivers.document import Document
from reprieve.waivers.merging import Merge


def read(data):
    return Document(TextFile(data, Path("w")), needs_action=False)


def merge(*sides):
    documents = (read("".join(f"{line}\n" for line in side.split("|") if side).encode()) for side in sides)
    return Merge(*documents, Bugs({}), TREE, {})


def text(merged):
    return "|".join(merged.data.decode().splitlines())


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "result"),
    [
        ("a SKIP|b SKIP", "a SKIP|b SKIP|c SKIP", "a SKIP|d SKIP", "a SKIP|c SKIP|d SKIP"),
        ("a SKIP|b SKIP", "b SKIP|a SKIP", "a SKIP|b SKIP (B-2)", "b SKIP (B-2)|a SKIP"),
        ("a SKIP|b SKIP", "a   skip|b SKIP", "b SKIP", "b SKIP"),
        ("", "a SKIP (B-1)", "a SKIP (B-1)", "a SKIP (B-1)"),
        (
            "",
            "a SKIP (NVBUG-1) # since=2026-02-02",
            "a SKIP (https://nvbugs/1) # since=2026-01-01 owner=ana",
            "a SKIP (NVBUG-1) # owner=ana since=2026-01-01",
        ),
        (
            "a SKIP (B-1) # slow",
            "a SKIP (B-2) # slow",
            "a SKIP (B-1) # owner=ana slow",
            "a SKIP (B-2) # owner=ana slow",
        ),
        (
            "# on c|c SKIP",
            "# on c|c SKIP|# on d|d SKIP",
            "# on b|b SKIP|# on c|c SKIP",
            "# on b|b SKIP|# on c|c SKIP|# on d|d SKIP",
        ),
        ("# old|a SKIP|b SKIP", "# old|a SKIP|b SKIP|c SKIP", "a SKIP|# new|b SKIP", "a SKIP|# new|b SKIP|c SKIP"),
        ("b SKIP", "b SKIP|c SKIP", "# header||a SKIP|b SKIP|# end", "# header||a SKIP|b SKIP|c SKIP|# end"),
        (
            "# x|a SKIP|b SKIP|# x|c SKIP",
            "# x|a SKIP|b SKIP|# x|c SKIP|d SKIP",
            "b SKIP|# x|c SKIP",
            "b SKIP|# x|c SKIP|d SKIP",
        ),
        ("b SKIP", "# x|a SKIP|b SKIP", "b SKIP|# x|c SKIP", "# x|a SKIP|b SKIP|# x|c SKIP"),
        ("a SKIP|b SKIP|c SKIP", "a SKIP|c SKIP", "a SKIP|# on b|b SKIP|c SKIP", "a SKIP|c SKIP"),
        ("a SKIP|a SKIP", "a SKIP", "", ""),
        # On a Linux H100 the later line wins, so theirs must stay the later one.
        (
            "full:linux/a SKIP",
            "full:linux/a SKIP|z SKIP",
            "full:linux/a SKIP|full:H100/a XFAIL",
            "full:linux/a SKIP|full:H100/a XFAIL|z SKIP",
        ),
        (
            "full:H100/a SKIP",
            "full:H100/a SKIP|z SKIP",
            "full:linux/a XFAIL|full:H100/a SKIP",
            "full:linux/a XFAIL|full:H100/a SKIP|z SKIP",
        ),
        ("a SKIP", "a SKIP|b SKIP", "a SKIP|c SKIP (open", "a SKIP|b SKIP|c SKIP (open"),
        ("a SKIP (B-1)", "full:X/a SKIP (B-1)", "full:X/a SKIP (B-1)|z SKIP", "full:X/a SKIP (B-1)|z SKIP"),
    ],
)
def test_clean_merges(base, ours, theirs, result):
    merged = merge(base, ours, theirs)
    assert (text(merged), merged.conflicts) == (result, [])


@pytest.mark.parametrize(
    ("base", "ours", "theirs"),
    [
        ("a SKIP (B-1)", "", "a SKIP (B-2)"),
        ("a SKIP (B-1)", "a SKIP (B-2)", ""),
        ("a SKIP (B-1)", "a SKIP (B-2)", "a SKIP (B-3)"),
        ("", "a SKIP (B-1)", "a SKIP (B-2)"),
        ("", "a XFAIL (B-1)", "a XFAIL (B-1) # match=x"),
        # One side freed X and the other Y; together the two would waive both again.
        ("a SKIP (B-1)", "full:Y/a SKIP (B-1)|full:Z/a SKIP (B-1)", "full:X/a SKIP (B-1)|full:Z/a SKIP (B-1)"),
        ("a SKIP (B-1)", "", "full:X/a SKIP (B-1)"),
        ("a SKIP (B-1)", "", "full:X/a SKIP (B-9)"),
        ("full:X/a SKIP (B-1)", "a SKIP (B-1)", ""),
    ],
)
def test_true_conflicts_are_marked_with_both_sides(base, ours, theirs):
    merged = merge(base, ours, theirs)
    assert len(merged.conflicts) == 1
    assert text(merged) == "|".join(filter(None, ["<<<<<<< ours", ours, "=======", theirs, ">>>>>>> theirs"]))


def test_our_encoding_and_line_ends_are_kept():
    sides = (b"a SKIP\n", "a SKIP\r\n".encode("utf-16"), b"a SKIP\nb SKIP\n")
    assert Merge(*map(read, sides), Bugs({}), TREE, {}).data == "a SKIP\r\nb SKIP\r\n".encode("utf-16")


NAMES = [f"{scope}t{number}.py" for number in range(5) for scope in ("", "full:X/s/")]


@st.composite
def side(draw):
    bugs = draw(st.dictionaries(st.sampled_from(NAMES), st.sampled_from(["B-1", "B-1", "B-1", "B-2"])))
    names = sorted(bugs) if draw(st.booleans()) else draw(st.permutations(sorted(bugs)))
    extras = st.sampled_from(["", "", "|", "# note|", "# other|"])
    return bugs, "|".join(f"{draw(extras)}{name} SKIP ({bugs[name]})" for name in names)


@given(side(), side(), side())
def test_a_merge_never_loses_an_addition_or_revives_a_removal(base, ours, theirs):
    expected, conflicts = {}, set()
    for name in NAMES:
        was, mine, yours = (bugs.get(name) for bugs, _ in (base, ours, theirs))
        edits = {mine, yours} - {was}
        if len(edits) == 2:
            conflicts.add(name)
        elif bug := (edits.pop() if edits else was):
            expected[name] = bug
    for one, other in ((ours, theirs), (theirs, ours)):
        merged = merge(base[1], one[1], other[1])
        assert sorted((entry.name, entry.reason) for entry in read(merged.data).entries) == sorted(expected.items())
        assert {conflict.name for conflict in merged.conflicts} == conflicts
        for name in expected.keys() - base[0].keys() - one[0].keys():  # a new line of theirs keeps its comment
            line = f"# note|{name} SKIP"
            assert line not in other[1] or line in text(merged)


@given(side(), side())
def test_a_side_that_changed_nothing_changes_nothing(base, ours):
    assert text(merge(base[1], ours[1], base[1])) == ours[1]
