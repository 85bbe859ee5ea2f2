import shutil
from pathlib import Path

import pytest

from tests.sandbox import require_program

pytestmark = pytest.mark.slow

PROJECT = Path(__file__).parents[1]


def test_the_hooks_work_under_the_real_pre_commit(box, monkeypatch):
    pre_commit = require_program("pre-commit")
    hooks = box.folder.parent / "hooks"
    shutil.copytree(PROJECT / "src", hooks / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in (".pre-commit-hooks.yaml", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(PROJECT / name, hooks)
    for command in (["init"], ["add", "."], ["commit", "-m", "Hooks"], ["tag", "v1"]):
        box.git("-C", hooks, *command)
    monkeypatch.setenv("PRE_COMMIT_HOME", str(box.folder.parent / "pre-commit"))
    monkeypatch.setenv("PIP_COMPILE", "0")  # most of the installed modules are never imported
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE")
    ids = ", ".join(f"{{id: reprieve-{name}}}" for name in ("check", "fmt", "sign-off"))
    box.write(".pre-commit-config.yaml", f"repos: [{{repo: '{hooks}', rev: v1, hooks: [{ids}]}}]")
    box.write("test_a.py", "import not_installed\ndef test_x(): pass\ndef test_y(): pass")
    box.commit()
    assert box.run(pre_commit, "install", "-t", "pre-commit", "-t", "commit-msg").code == 0

    def commit(*args):
        box.git("add", ".")
        return box.run("git", "commit", "-m", "Waive", *args)

    box.waive("test_a.py::test_yy SKIP (BUG-1)", "test_a.py::test_x SKIP (BUG-1)")
    first = commit("--signoff")
    assert first.code == 1, first
    assert "did you mean test_a.py::test_y?" in first.err, first
    assert box.lines()[0] == "test_a.py::test_x SKIP (BUG-1)"
    box.waive(box.lines()[0])
    assert "has no `Signed-off-by" in commit().err
    assert commit("--signoff").code == 0
