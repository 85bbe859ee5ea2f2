import pytest

from tests.sandbox import assert_fields


def test_a_platform_shows_its_own_lines_its_groups_and_the_unscoped(box):
    box.write("reprieve.toml", "platforms.hopper = ['H100']")
    box.waive("# c", "a.py SKIP (B-1)", "full:A10/b.py SKIP", "full:hopper/c.py XFAIL", "full:H100/d.py SKIP")
    waivers = box.reprieve("list", "--platform", "H100", "--json").json["waivers"]
    unscoped, of_its_group, its_own = waivers
    assert_fields(unscoped, line=2, test="a.py", platform=None, action="SKIP", reason="B-1")
    assert_fields(of_its_group, line=4, test="c.py", platform="hopper", action="XFAIL", reason=None)
    assert_fields(its_own, line=5, test="d.py", platform="H100", action="SKIP", reason=None)


def test_users_text_stays_text(box):
    box.waive("a.py::t[bold] SKIP ([/red] \x1b[2J) # until=2020-01-01")
    assert box.reprieve("list").out.splitlines() == [
        "1  SKIP   a.py::t[bold]  ([/red] \\x1b[2J)  # until=2020-01-01  OVERDUE",
        "1 waiver in waives.txt",
    ]


def test_no_file_is_an_empty_list_unless_it_was_named(box):
    run = box.reprieve("list", "--json")
    assert run.code == 0
    assert run.json["waivers"] == []
    box.reprieve("list", "-S", "other.txt").assert_refused("other.txt: no such file")
    box.reprieve("list", "-S", ".").assert_refused("Is a directory")


@pytest.mark.parametrize(
    "bad", ["b.py SKIP # until=2026-13-01", "<<<<<<< HEAD\nb.py SKIP\n=======\n>>>>>>> x", "b.py::forgot_the_action"]
)
def test_an_unreadable_line_gets_one_message_and_hides_nothing(box, bad):
    box.waive("a.py SKIP", bad)
    run = box.reprieve("list", "--json")
    run.assert_refused("waives.txt:2")
    assert len(run.json["waivers"]) == 1
