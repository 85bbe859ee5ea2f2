def test_changes_are_named_by_their_meaning(box):
    box.waive(
        "moved.py SKIP (B-1)",
        "removed.py SKIP (B-1)",
        "by_platform.py SKIP (B-1)",
        "by_test.py SKIP (B-1)",
        "full:A10/wide.py::t SKIP (B-1)",
        "relinked.py SKIP (BUG-1)",
        "respelt.py SKIP (NVBUG-1)",
    )
    first = box.commit()
    box.waive(
        "added.py SKIP (B-1)",
        "full:A10/by_platform.py SKIP (B-1)",
        "full:H100/by_platform.py SKIP (B-1)",
        "by_test.py::t[1] SKIP (B-1)",
        "wide.py SKIP (B-1)",
        "relinked.py SKIP (BUG-2)",
        "respelt.py SKIP (https://nvbugs/1)",
        "# a new comment",
        "./moved.py   skip (B-1)",
    )
    changes = box.reprieve("diff", "HEAD", "--json").json["changes"]
    assert [(one["kind"], one["test"], len(one["before"]), len(one["after"])) for one in changes] == [
        ("added", "added.py", 0, 1),
        ("removed", "removed.py", 1, 0),
        ("narrowed", "by_platform.py", 1, 2),
        ("narrowed", "by_test.py", 1, 1),
        ("widened", "wide.py", 1, 1),
        ("relinked", "relinked.py", 1, 1),
        ("changed", "respelt.py", 1, 1),
    ]
    box.commit()
    assert box.reprieve("diff", "HEAD").out == "No change.\n"
    assert "1 added, 1 removed, 1 narrowed, 2 widened" in box.reprieve("diff", "HEAD", first).out


def test_a_revision_without_the_file_has_no_waivers(box):
    box.commit()
    box.waive("a.py SKIP")
    assert box.reprieve("diff", "main").out.splitlines() == ["added a.py", "  + a.py SKIP", "1 added"]
