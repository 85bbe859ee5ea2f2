import pytest

from tests.plugin.inside import pytest_inside


@pytest.fixture
def box(box):
    box.write(
        "test_a.py",
        """
        import pytest

        def test_first(): pass
        def test_broken(): assert 0
        def test_marked(request):
            assert request.node.get_closest_marker("timeout").args == (120,)
        def test_unstable(request): assert request.node.get_closest_marker("unstable")
        @pytest.mark.parametrize("n", [1, 2])
        def test_n(n): pass
        def test_unlisted(): assert 0
        """,
    )
    return box


@pytest.mark.parametrize(
    "plugins", [["-p", "pytest_timeout", "--timeout-method=thread"], []], ids=["pytest-timeout", "alone"]
)
def test_listed_tests_run_in_order_with_their_markers(box, plugins):
    box.write(
        "list.txt",
        """
        test_a.py::test_n[2]  # a comment
        test_a.py::test_marked TIMEOUT (2) ISOLATION
        test_a.py::test_unstable UNSTABLE (B-1)
        test_a.py::test_broken XFAIL (B-2)
        test_a.py::test_n[1] SKIP (B-3)
        full:H100/test_a.py::test_unlisted
        test_a.py::test_first
        test_a.py::test_n[2]
        """,
    )
    box.waive("test_a.py::test_first SKIP")
    run = pytest_inside(box, "-F", "list.txt", "--strict-markers", *plugins)
    assert list(run.outcomes.items()) == [
        ("test_n[2]", "passed"),
        ("test_marked", "passed"),
        ("test_unstable", "passed"),
        ("test_broken", "xfailed"),
        ("test_n[1]", "skipped"),
        ("test_first", "skipped"),
    ]
    assert "1 deselected" in run.out
    assert ("TIMEOUT has no effect" in run.out) == (not plugins)


def test_an_unknown_name_fails_the_run_and_is_reported_with_the_nearest(box):
    box.write("list.txt", "test_a.py::test_first\ntest_a.py::test_frist")
    run = pytest_inside(box, "--test-list=list.txt")
    assert run.code == 1
    assert run.outcomes == {"test_first": "passed"}
    assert "list.txt:2: no collected test is test_a.py::test_frist; did you mean test_a.py::test_first?" in run.out


def test_an_unreadable_list_runs_nothing(box):
    box.write("list.txt", "test_a.py::test_first TIMEOUT (soon)")
    run = pytest_inside(box, "--test-list=list.txt")
    assert run.code == 4
    assert "list.txt:1: TIMEOUT takes whole minutes" in run.err


@pytest.mark.parametrize(("matching", "selected"), [("tree", ["test_n[1]", "test_n[2]"]), ("trtllm", [])])
def test_a_function_stands_for_its_parameters_only_in_tree_matching(box, matching, selected):
    box.write("reprieve.toml", f"matching = '{matching}'")
    box.write("list.txt", "test_a.py::test_n")
    assert list(pytest_inside(box, "--test-list=list.txt").outcomes) == selected


def test_a_trtllm_waiver_covers_a_unit_entry_that_it_equals(box):
    box.write("reprieve.toml", "matching = 'trtllm'")
    box.write("unittest/d/test_u.py", "def test_tiny(): pass\ndef test_big(): pass")
    box.write("list.txt", 'unittest/d -k "tiny"\nunittest/d -k "big"')
    box.waive('unittest/d -k "tiny" SKIP', "unittest/d SKIP")
    assert pytest_inside(box, "--test-list=list.txt").outcomes == {"test_tiny": "skipped", "test_big": "passed"}


def test_shards_are_cut_from_the_list(box):
    box.write("list.txt", "test_a.py::test_n[2]\ntest_a.py::test_first")
    shards = [pytest_inside(box, "-Flist.txt", "-p", "pytest-split", "--splits=2", f"--group={n}") for n in (1, 2)]
    assert [list(shard.outcomes) for shard in shards] == [["test_n[2]"], ["test_first"]]
