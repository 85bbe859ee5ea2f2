from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import reprieve
from reprieve.errors import ReprieveError
from reprieve.files import MAX_FILE_BYTES, MAX_LINE_LENGTH, TextFile
from reprieve.waivers.dialects import TREE
from reprieve.waivers.document import waiver_document
from reprieve.waivers.editing import Edit
from reprieve.waivers.entry import Entry
from tests.waivers.strategies import awkward_text, ids

CLEAN = "# about a\nt/a.py::t SKIP (größe B-1)\n\nt/c.py::t XFAIL (B-2) # owner=ana\n"
SAVED = {
    "clean": CLEAN.encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "mixed ends": CLEAN.replace("\n", "\r\n", 1).encode(),
    "UTF-16": b"\xff\xfe" + CLEAN.replace("\n", "\r\n").encode("utf-16-le"),
    "UTF-16 big-endian": b"\xfe\xff" + CLEAN.encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "no last newline": CLEAN.rstrip().encode(),
    "Latin-1 in a comment": CLEAN.encode().replace(b"about", b"\xfcber"),
    "hand-typed": CLEAN.replace("t/", ".\\t\\").replace(" SKIP ", "\tskip\u00a0 ").encode(),
}


def read(data):
    return waiver_document(TextFile(data, Path("waives.txt")), TREE)


def add_then_remove(data, entry):
    edit = Edit(read(data))
    edit.add(entry)
    added = read(edit.result())
    edit = Edit(added)
    edit.replace(next(found for found in added.entries if found.test == entry.test), [])
    return added, edit.result()


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("new", ["a.py", "t/b.py", "z.py"])
def test_a_file_reads_as_the_clean_one_and_survives_an_edit(form, new):
    assert read(SAVED[form]).entries == read(SAVED["clean"]).entries
    added, restored = add_then_remove(SAVED[form], Entry(new, "SKIP", "B-3"))
    assert (len(added.waivers), added.bad_lines) == (3, [])
    assert restored == SAVED[form]


def test_a_new_line_takes_the_files_own_line_end():
    edit = Edit(read(b"a.py SKIP\r\n"))
    edit.add(Entry("b.py", "SKIP"))
    assert edit.result() == b"a.py SKIP\r\nb.py SKIP\r\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a SKIP|# about c|c SKIP", "a SKIP|b SKIP|# about c|c SKIP"),
        ("# header||# about c|c SKIP", "# header||b SKIP|# about c|c SKIP"),
        ("# SPDX-License-Identifier: MIT|c SKIP", "# SPDX-License-Identifier: MIT|b SKIP|c SKIP"),
        ("c SKIP|a SKIP", "c SKIP|a SKIP|b SKIP"),
    ],
)
def test_a_sorted_file_stays_sorted_and_comments_keep_their_lines(before, after):
    edit = Edit(read(before.replace("|", "\n").encode()))
    edit.add(Entry("b", "SKIP"))
    assert edit.result().decode() == after.replace("|", "\n")


def test_a_conflict_is_one_problem_and_only_the_lines_outside_it_apply():
    document = read(b"a SKIP\n<<<<<<< HEAD\nb SKIP\n=======\nc SKIP\n>>>>>>> topic\nd SKIP\n")
    assert [entry.test for entry in document.waivers] == ["a", "d"]
    assert [(bad.line, bad.is_conflict) for bad in document.bad_lines] == [(2, True)]


def test_an_id_in_another_encoding_is_refused_and_not_guessed():
    document = read("a.py::t[größe] SKIP\nb.py SKIP (größe)\n".encode("latin-1"))
    assert [entry.test for entry in document.waivers] == ["b.py"]
    assert "not UTF-8" in document.bad_lines[0].message


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a SKIP\n" + b"x" * (MAX_LINE_LENGTH + 1), "waives.txt:2: .* 64 KB"),
        ("a SKIP\n".encode("utf-16-le"), "waives.txt:1: .*UTF-16 without its mark"),
        ("a SKIP\nb".encode("utf-16")[:-1], "waives.txt:2: not valid UTF-16"),
    ],
    ids=["long line", "no mark", "cut short"],
)
def test_what_is_no_list_is_refused_whole(data, message):
    with pytest.raises(ReprieveError, match=message):
        read(data)


def test_a_huge_file_is_refused(tmp_path):
    with (tmp_path / "big").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(ReprieveError, match="64 MB"):
        TextFile.read(tmp_path / "big")


@given(st.binary() | st.lists(awkward_text).map("\n".join).map(str.encode), st.sampled_from([b"", b"\xff\xfe"]))
def test_the_reader_raises_only_its_own_error_and_loses_no_byte(data, mark):
    try:
        document = read(mark + data)
    except ReprieveError:
        return
    assert Edit(document).result() == mark + data


@given(ids, awkward_text, st.sampled_from(sorted(SAVED)))
def test_any_waiver_is_one_line_of_the_file(test, reason, form):
    added, restored = add_then_remove(SAVED[form], Entry(test, "SKIP", reason))
    assert (test, reason) in [(entry.test, entry.reason) for entry in added.waivers]
    assert len(added.file.lines) == 5
    assert restored == SAVED[form]


@pytest.mark.parametrize(("name", "count", "scoped"), [("waives-older.txt", 132, 76), ("waives-recent.txt", 115, 33)])
def test_real_files_read_in_full_and_are_restored_byte_for_byte(box, corpus, name, count, scoped):
    original = (corpus / "trtllm" / name).read_bytes()
    path = box.write("waives.txt", original)
    waivers = reprieve.read_waivers(path)
    assert (len(waivers), sum(entry.platform is not None for entry in waivers)) == (count, scoped)
    assert box.reprieve("waive", "cpp/test_new.py::test_x[a]", "--bug", "https://nvbugs/1").code == 0
    assert len(reprieve.read_waivers(path)) == count + 1
    assert box.reprieve("unwaive", "cpp/test_new.py::test_x[a]").code == 0
    assert path.read_bytes() == original


def test_the_python_api_refuses_a_file_with_an_unreadable_line(box):
    with pytest.raises(reprieve.ReprieveError, match=r"waives\.txt:2"):
        reprieve.read_waivers(box.waive("a.py SKIP", "b.py SKIP (open"))
