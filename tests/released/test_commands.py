"""The command, the plugin and the settings, as each release had them."""

import sys
from importlib.metadata import entry_points

import pytest

from tests.released import observing
from tests.released.comparing import OF_THE_MOMENT, PROSE, assert_kept, assert_same_shape
from tests.released.releases import each_case, each_release, empty_checkout, restored


@each_release
def test_every_argument_and_flag_is_kept_and_no_new_one_is_required(release):
    pinned, now = release.pinned("parameters"), observing.parameters()
    assert_kept(pinned, now, unordered=r"\.choices$", extendable=r"\.arguments$")
    for name, old in pinned.items():
        new = {flag: one for flag, one in now[name]["flags"].items() if flag not in old["flags"]}
        new |= dict(enumerate(now[name]["arguments"][len(old["arguments"]) :]))
        assert [key for key, one in new.items() if one["required"]] == [], name


@each_release
def test_plan_and_run_take_the_flags_of_bot_run(release, tmp_path):
    pinned = release.pinned("bot-flags")
    with restored(release, tmp_path) as checkout:
        assert_kept(pinned, {words: observing.bot_flag(checkout, words) for words in pinned})


@each_case("shapes")
def test_the_exit_code_and_the_json_keys_are_kept(release, case, tmp_path):
    with restored(release, tmp_path, case["branch"]) as checkout:
        now = observing.command(checkout, case)
    assert now["code"] == case["code"]
    assert_same_shape(case["json"], now["json"])


@each_case("readings")
def test_stored_files_give_the_same_answer(release, case, tmp_path):
    _assert_same_answer(release, case, tmp_path)


@each_case("reuse")
def test_what_passed_before_the_upgrade_is_reused(release, case, tmp_path):
    if (version := tuple(release.pinned("about")["python"])) != sys.version_info[:2]:
        pytest.skip("the keys for reuse hold Python's version, and these were stored on {}.{}".format(*version))
    assert "reused" in {step["state"] for step in case["json"]["builds"]}
    assert any(stage["reused"] for stage in case["json"]["stages"])
    _assert_same_answer(release, case, tmp_path)


def _assert_same_answer(release, case, home):
    with restored(release, home, case["branch"]) as checkout:
        now = observing.command(checkout, case)
    assert_kept(case, case | now, unpinned=f"{PROSE}|{OF_THE_MOMENT}")
    assert_same_shape(case["json"], now["json"])


@each_release
@pytest.mark.parametrize(
    ("stored", "name"), [("every-key.toml", "reprieve.toml"), ("other-values.toml", "pyproject.toml")]
)
def test_every_setting_still_loads(release, stored, name, tmp_path):
    with empty_checkout(tmp_path) as checkout:
        checkout.write("tests/__init__.py", "")
        checkout.write("waives.txt", "")
        checkout.write(name, release.read(stored))
        run = checkout.reprieve("list")
        assert run.code == 0
        assert run.err == ""
        # Or the file may not have been read at all.
        checkout.write(name, release.read(stored) + "no-such-key = 1\n")
        checkout.reprieve("list").assert_refused("no-such-key")


@each_case("plugin")
def test_the_plugin_obeys_its_flags_and_writes_the_same_journal(release, case, tmp_path):
    with restored(release, tmp_path) as checkout:
        now = observing.pytest_run(checkout, case["words"])
    assert now["code"] == case["code"]
    assert now["outcomes"] == case["outcomes"]
    assert_same_shape(case["journal"], now["journal"])
    if case["journal"]:
        assert _endings(now["journal"]) == _endings(case["journal"])


def _endings(journal):
    return [(record["test"], record["outcome"]) for record in journal["end"]]


@pytest.mark.parametrize(
    "words",
    [
        pytest.param(["-m", "reprieve"], id="python -m reprieve"),
        pytest.param(["-c", "from reprieve.cli.main import main; main()"], id="a script that was installed earlier"),
    ],
)
def test_the_command_starts_by_its_old_names(box, words):
    run = box.run(sys.executable, *words, "evidence", "--after=0/1", "--json")
    assert run.code == 0, run
    assert run.json


def test_the_entry_points_are_kept():
    for group, value in {"console_scripts": "reprieve.cli.main:main", "pytest11": "reprieve.plugin"}.items():
        assert {point.value for point in entry_points(group=group, name="reprieve")} == {value}
