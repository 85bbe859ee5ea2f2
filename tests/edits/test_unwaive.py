import pytest

SUITE = """
    import pytest

    @pytest.mark.parametrize("n", [1, 2])
    def test_n(n): pass
    def test_plain(): pass
    class TestC:
        def test_a(self): pass
        def test_b(self): pass
"""


def test_a_test_is_freed_on_every_platform_and_comments_stay(box):
    box.waive("# why", "full:A10/a.py::t SKIP", "a.py::t XFAIL", "a.py::t_big SKIP")
    assert box.reprieve("unwaive", "a.py::t").code == 0
    assert box.lines() == ["# why", "a.py::t_big SKIP"]


@pytest.mark.parametrize("args", [["a.py::t", "--platform", "A10"], ["full:A10/a.py::t SKIP (B-1)"]])
def test_a_platform_frees_only_its_own_line(box, args):
    box.waive("full:A10/a.py::t SKIP (B-1)", "full:A100/a.py::t SKIP")
    box.reprieve("unwaive", *args)
    assert box.lines() == ["full:A100/a.py::t SKIP"]


def test_a_file_with_no_line_of_its_own_frees_the_lines_below_it(box):
    box.waive("a.py::t[1] SKIP", 'a.py -k "x" SKIP', "a.py b.py SKIP", "b.py::t SKIP")
    box.reprieve("unwaive", "a.py")
    assert box.lines() == ["a.py b.py SKIP", "b.py::t SKIP"]


def test_a_bug_is_found_by_any_spelling(box):
    box.waive("a.py SKIP (https://nvbugs/7)", "b.py SKIP (NVBUG-77)", "c.py SKIP (https://nvbugspro.nvidia.com/bug/7)")
    run = box.reprieve("unwaive", "--bug", "NVBUG-7", "--json")
    assert [entry["line"] for entry in run.json["removed"]] == [1, 3]
    box.reprieve("unwaive", "--bug", "NVBUG-7").assert_refused("did you mean NVBUG-77?")


def test_a_bare_number_belongs_to_the_projects_own_repository(box):
    box.waive("a.py SKIP (https://github.com/us/app/issues/12)", "b.py SKIP (https://github.com/them/lib/issues/12)")
    box.commit()
    box.git("remote", "add", "origin", "git@github.com:us/app.git")
    box.reprieve("unwaive", "--bug", "#12")
    assert box.lines() == ["b.py SKIP (https://github.com/them/lib/issues/12)"]


def test_what_is_not_waived_names_the_nearest_line_and_changes_nothing(box):
    lines = ["a.py::test_other SKIP", "a.py::test_load SKIP (B-1)"]
    box.waive(*lines)
    run = box.reprieve("unwaive", "a.py::test_other", "a.py::test_laod")
    run.assert_refused("waives.txt:2: a.py::test_load SKIP (B-1)")
    assert box.lines() == lines


@pytest.mark.parametrize(
    "args", [["a.py::t"], ["a.py", "--platform", "A10"], ["--bug", "B-1", "--platform", "A10"]], ids=" ".join
)
def test_part_of_a_wider_line_is_refused_with_the_way_to_narrow(box, args):
    box.waive("a.py SKIP (B-1)")
    box.reprieve("unwaive", *args).assert_refused("waives.txt:1", "--narrow")
    assert box.lines() == ["a.py SKIP (B-1)"]


def test_a_wider_line_that_still_applies_is_pointed_out(box):
    box.waive("a.py SKIP", "a.py::t XFAIL")
    assert "still waived by waives.txt:1" in box.reprieve("unwaive", "a.py::t").err


def test_narrowing_by_platform_keeps_the_other_known_ones(box):
    box.write("reprieve.toml", "[platforms]\nhopper = ['H100', 'H200']\nampere = ['A10']")
    box.waive("# about a", "a.py SKIP (B-1) # owner=ana", "full:hopper/b.py XFAIL", "full:A10/a.py XFAIL")
    run = box.reprieve("unwaive", "a.py", "b.py", "--platform", "H100", "--narrow")
    assert box.lines() == [
        "# about a",
        "full:H200/a.py SKIP (B-1) # owner=ana",
        "full:H200/b.py XFAIL",
        "full:A10/a.py XFAIL",
    ]
    assert "unknown platforms lose the waiver" in run.err


def test_narrowing_with_no_other_platform_removes_the_line(box):
    box.waive("a.py SKIP")
    assert "its line goes" in box.reprieve("unwaive", "a.py", "--platform", "H100", "--narrow").err
    assert box.lines() == []


def test_narrowing_by_test_writes_the_fewest_lines_for_the_rest(box):
    box.write("t/test_a.py", SUITE)
    box.write("t/test_b.py", "def test_x(): pass")
    box.waive("t SKIP (B-1)", "t/test_a.py::test_plain XFAIL (B-2)")
    assert box.reprieve("unwaive", "t/test_a.py::test_n[1]", "--narrow").code == 0
    assert box.lines() == [
        "t/test_a.py::TestC SKIP (B-1)",
        "t/test_a.py::test_n[2] SKIP (B-1)",
        "t/test_a.py::test_plain XFAIL (B-2)",
        "t/test_b.py SKIP (B-1)",
    ]


def test_narrowing_by_test_and_platform_at_once(box):
    box.write("reprieve.toml", "platforms.all = ['A10', 'H100']")
    box.write("test_a.py", SUITE)
    box.waive('test_a.py -k "TestC" SKIP')
    box.reprieve("unwaive", "test_a.py::TestC::test_a", "--platform", "H100", "--narrow")
    assert box.lines() == ['full:A10/test_a.py -k "TestC" SKIP', "full:H100/test_a.py::TestC::test_b SKIP"]


@pytest.mark.parametrize(("source", "cause"), [("import not_installed", "not_installed"), (SUITE, "finds no")])
def test_narrowing_never_guesses_at_tests_that_pytest_does_not_show(box, source, cause):
    box.write("test_a.py", source)
    box.waive("test_a.py SKIP")
    box.reprieve("unwaive", "test_a.py::test_typo", "--narrow").assert_refused(cause)
    assert box.lines() == ["test_a.py SKIP"]


def test_a_freed_platform_is_not_waived_again_through_its_gpu(box):
    box.write("reprieve.toml", "platforms.hopper = ['H100_PCIe', 'DGX_H100', 'sm90']")
    box.waive("a.py SKIP")
    box.reprieve("unwaive", "a.py", "--platform", "DGX_H1OO", "--narrow").assert_refused("did you mean DGX_H100?")
    box.reprieve("unwaive", "a.py", "--platform", "DGX_H100", "--narrow")
    assert box.lines() == ["full:H100_PCIe/a.py SKIP"]


def test_a_keyword_line_that_does_not_select_the_test_is_left_alone(box):
    box.write("test_a.py", SUITE)
    box.waive("test_a.py -k TestC SKIP", "test_a.py::test_plain SKIP")
    assert box.reprieve("unwaive", "test_a.py::test_plain", "--narrow").code == 0
    assert box.lines() == ["test_a.py -k TestC SKIP"]


def test_freeing_a_bug_points_out_other_bugs_and_other_lines(box):
    box.waive("a.py SKIP (BUG-3)", "a.py::t SKIP (BUG-1, BUG-2)")
    run = box.reprieve("unwaive", "--bug", "BUG-1")
    assert "BUG-1 and BUG-2" in run.err
    assert "a.py::t is still waived by waives.txt:1" in run.err
