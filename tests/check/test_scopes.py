"""Scopes that no known machine can have."""

import pytest

from tests.trials import THIS_PYTHON, X, ordinary_run, project

SLIPS = {
    "py313": "did you mean py3.13?",
    "python3.13": "did you mean py3.13?",
    "3.13": "did you mean py3.13?",
    "cp313": "did you mean py3.13?",
    "py>=3.13": "did you mean python>=3.13?",
    "py3.13+": "did you mean python>=3.13?",
    "python=3.13": "did you mean py3.13?",
    "numpy=>2": "did you mean numpy>=2?",
    "numpy>=two": "neither a name nor a comparison",
    "windows&py3.13": "a slip for win32",
    "win32&&py3.13": "on each side",
    "win32,py3.13": "join several with &",
    "py3.12&py3.13": "needs its own line",
    "linux&win32": "needs its own line",
    "python<3.8": "runs on no Python",
    "win32&py3.13": None,
    "numpy>=1.26,<2": None,
    "DGX_H100": None,
}


def messages(box):
    return [problem["message"] for problem in box.reprieve("check", "--json").json["problems"]]


@pytest.mark.parametrize(("scope", "words"), SLIPS.items(), ids=SLIPS)
def test_with_no_history(box, scope, words):
    box.write("test_a.py", "def test_x(): pass")
    box.waive(f"full:{scope}/{X} SKIP (BUG-1)")
    assert [words in message for message in messages(box)] == ([True] if words else [])


def test_the_history_knows_the_versions_in_use(box):
    project(box, "def test_x(): pass")
    ordinary_run(box, python="3.10", packages={"numpy": "1.26.4"})
    for scope, words in {
        "py3.10&numpy<2": None,
        f"py{THIS_PYTHON}": None,
        "nunpy<2": "did you mean numpy?",
        "python>=3.40": "the legs in use have python 3.10.1",
    }.items():
        box.waive(f"full:{scope}/{X} SKIP (BUG-1)")
        assert [words in message for message in messages(box)] == ([True] if words else []), scope


def test_a_version_is_unwaived_by_its_opposite(box):
    project(box, "def test_x(): pass", f"full:numpy>=2/{X} SKIP (BUG-1)")
    box.reprieve("unwaive", X, "--platform=py3.13").assert_refused("--narrow")
    assert box.reprieve("unwaive", X, "--platform=py3.13", "--narrow").code == 0
    assert box.lines() == [f"full:python!=3.13&numpy>=2/{X} SKIP (BUG-1)"]
    assert box.reprieve("list", "--platform=py3.12&numpy==2.1", "--json").json["waivers"]
    assert not box.reprieve("why", X, "--platform=py3.13&numpy==2.1", "--json").json["waived"]
