from tests.overview import overview

LONG_AGO = {"GIT_AUTHOR_DATE": "2020-01-01T12:00:00Z"}


def test_the_count_over_time_comes_from_git_through_merges_and_reordering(box):
    def commit(day, *tests):
        box.waive(*(f"{test}.py SKIP (B-1)" for test in tests))
        box.commit(GIT_AUTHOR_DATE=f"2020-01-0{day}T12:00:00Z")

    commit(1, "a", "b")
    commit(2, "b", "c", "a")
    box.git("checkout", "-qb", "work")
    commit(3, "c", "d", "e", "f", "g")
    commit(3, "c")
    box.git("checkout", "-q", "main")
    box.git("merge", "-q", "--no-ff", "--no-edit", "work", GIT_AUTHOR_DATE="2020-01-05T12:00:00Z")
    box.waive()
    found = [(one["day"], one["waivers"]) for one in overview(box)["over_time"]]
    assert found[:-1] == [("2020-01-01", 2), ("2020-01-02", 3), ("2020-01-05", 1)]
    assert found[-1][1] == 0


def test_a_line_keeps_its_age_through_duplicates_and_narrowing(box):
    a, b = "a.py SKIP (B-1)", "b.py SKIP (B-2)"
    box.waive(a, b, "full:A10/c.py SKIP")
    box.commit(**LONG_AGO)
    for lines in ([a, b, "full:A10/c.py SKIP", a, "a.py SKIP (B-3)"], [a, b, "full:A10/c.py SKIP"]):
        box.waive(*lines)
        box.commit()
    box.waive(a, f"full:H100/{b}", "b.py::test_x SKIP", "c.py SKIP", "new.py SKIP")
    box.commit()
    found = overview(box)
    assert found["by"]["age"] == {"under a week": 1, "over a year": 4}
    assert found["over_time"][0]["waivers"] == 3


def test_a_shallow_clone_does_not_guess_ages(box, monkeypatch):
    box.waive("a.py SKIP (B-1)")
    box.commit(**LONG_AGO)
    box.commit()
    box.waive("a.py SKIP (B-1)", "b.py SKIP (B-2)")
    box.commit()
    box.git("clone", "--quiet", "--depth=2", box.folder.as_uri(), "inner")
    monkeypatch.chdir("inner")
    found = overview(box)
    assert found["by"]["age"] == {"under a week": 1, "unknown": 1}
    assert "--unshallow" in found["warnings"][0]
