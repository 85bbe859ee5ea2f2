import os
import sys

import pytest

import reprieve


def test_parallel_edits_lose_nothing(box):
    box.waive(*(f"old{number}.py SKIP (B-1)" for number in range(4)))
    edits = [box.start("reprieve", "waive", f"new{number}.py", "--bug", "B-2") for number in range(8)]
    edits += [box.start("reprieve", "unwaive", f"old{number}.py") for number in range(4)]
    for edit in edits:
        edit.communicate()
    assert [edit.returncode for edit in edits] == [0] * 12
    assert [entry.test for entry in reprieve.read_waivers("waives.txt")] == [f"new{number}.py" for number in range(8)]


def waive_with(box, sabotage):
    program = f"import os, resource\n{sabotage}\nfrom reprieve.cli.main import main\nmain()"
    return box.run(sys.executable, "-c", program, "waive", "new.py", "--bug", "B-2")


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_a_kill_in_mid_write_leaves_the_old_file_and_frees_the_lock(box, step):
    box.waive("old.py SKIP (B-1)")
    assert waive_with(box, f"os.{step} = lambda *_: os.kill(os.getpid(), 9)").code == -9
    assert box.lines() == ["old.py SKIP (B-1)"]
    assert box.reprieve("waive", "new.py", "--bug", "B-2").code == 0
    assert sorted(os.listdir()) == [".reprieve", "waives.txt"]


def test_a_full_disk_leaves_the_old_file(box):
    lines = [f"old{number}.py SKIP (B-1)" for number in range(500)]
    box.waive(*lines)
    waive_with(box, "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))").assert_refused("is unchanged")
    assert box.lines() == lines


def test_an_edit_keeps_links_and_permissions_and_leaves_nothing_for_git(box):
    real = box.write("ci/list.txt", "a.py SKIP\n")
    real.chmod(0o664)
    (box.folder / "waives.txt").symlink_to(real)
    box.commit()
    box.reprieve("waive", "b.py", "--bug", "B-1")
    assert real.stat().st_mode & 0o777 == 0o664
    assert box.git("status", "--short") == "M ci/list.txt"
