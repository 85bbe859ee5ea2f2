"""The distribution `pytest-reprieve`: what is in it, and how it gets on with the full one."""

import ast
import re
import shutil
import sys
import tarfile
from email import message_from_bytes
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement

from reprieve import __version__, read_journal
from tests import pipelines, trials
from tests.light import ENDS, LIGHT, TOP, build, call, find_python, light_environment, make_environment, pip

OF_PYTEST = {"pytest", "pluggy", "packaging", "exceptiongroup", "tomli"}
# Imported only inside a function, which either does without them or is never called by the plugin.
OPTIONAL = {"text.py": {"rapidfuzz"}, "machine/gpu.py": {"pynvml"}, "files.py": {"filelock"}, "entry.py": {"reprieve"}}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build(LIGHT, "wheel", tmp_path_factory.mktemp("light"))


@pytest.fixture(scope="module")
def full_wheel(tmp_path_factory):
    return build(TOP, "wheel", tmp_path_factory.mktemp("full"))


@pytest.fixture
def on_oldest(box, tmp_path_factory):
    """The interpreter that `box.pytest` now starts. The command needs `--python` to find it."""
    box.python = str(light_environment("oldest", tmp_path_factory) / "bin/python")
    return box.python


def contents(wheel):
    with ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def modules(wheel):
    return {name.partition("/")[2]: ast.parse(data) for name, data in contents(wheel).items() if name.endswith(".py")}


def needs(wheel):
    (metadata,) = (data for name, data in contents(wheel).items() if name.endswith("/METADATA"))
    return {
        Requirement(one).name for one in message_from_bytes(metadata).get_all("Requires-Dist") if "extra" not in one
    }


def test_it_needs_only_what_pytest_does_and_the_full_package_does_not_need_it(wheel, full_wheel):
    assert needs(wheel) == OF_PYTEST
    assert "pytest-reprieve" not in needs(full_wheel)


def test_the_two_share_their_version_and_no_file(wheel, full_wheel):
    assert wheel.name.split("-")[1] == __version__
    assert contents(wheel).keys().isdisjoint(contents(full_wheel))


def test_it_imports_only_what_it_needs(wheel):
    foreign = {}
    for name, tree in modules(wheel).items():
        imported = [node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
        imported += [one.name for node in ast.walk(tree) if isinstance(node, ast.Import) for one in node.names]
        packages = {one.partition(".")[0] for one in imported}
        if others := packages - sys.stdlib_module_names - OF_PYTEST - {"_pytest", "pytest_reprieve"}:
            foreign[name] = others
    assert foreign == OPTIONAL


def test_no_pattern_in_it_is_possessive_or_atomic(wheel):
    """Python 3.10 has neither, and some patterns are compiled only when a rare text turns up."""
    too_new = []
    for name, tree in modules(wheel).items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                bare = re.sub(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]", "x", node.value)
                too_new += [(name, node.value)] if re.search(r"[*+?}]\+|\(\?>", bare) else []
    assert too_new == []


@pytest.mark.slow
def test_it_uses_nothing_that_the_oldest_python_lacks(wheel, tmp_path):
    """On the rare paths too, which no test takes there."""
    shutil.unpack_archive(wheel, tmp_path, "zip")
    options = ["--python-version=3.10", "--ignore-missing-imports", "--check-untyped-defs"]
    found = call(sys.executable, "-m", "mypy", *options, "--exclude=_reprieve/entry", "pytest_reprieve", cwd=tmp_path)
    assert found.startswith(f"Success: no issues found in {len(modules(wheel)) - 1} source files")


def test_a_wheel_from_the_sdist_is_the_same(wheel, tmp_path):
    with tarfile.open(build(LIGHT, "sdist", tmp_path / "sdist")) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path / "unpacked")
    (project,) = (tmp_path / "unpacked").iterdir()
    assert contents(build(project, "wheel", tmp_path / "wheel")) == contents(wheel)


@pytest.mark.slow
def test_it_installs_from_a_git_address_and_all_of_it_loads_on_the_oldest_python(box, tmp_path):
    for name in ("src", "packaging"):
        shutil.copytree(TOP / name, box.folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(TOP / "LICENSE", box.folder)
    box.commit()
    address = f"git+{box.folder.as_uri()}#subdirectory=packaging/pytest-reprieve"
    python = make_environment(find_python(ENDS["oldest"].python), tmp_path / "environment", address)
    load_all = """
import pkgutil, pytest_reprieve
for module in pkgutil.walk_packages(pytest_reprieve.__path__, "pytest_reprieve."):
    print(__import__(module.name) and module.name)
"""
    assert "pytest_reprieve.waivers.scanner" in call(python, "-c", load_all).split()


@pytest.mark.slow
@pytest.mark.parametrize("order", [("reprieve", "pytest-reprieve"), ("pytest-reprieve", "reprieve")], ids=" then ".join)
def test_with_both_the_plugin_loads_once_and_either_can_go(box, tmp_path, monkeypatch, wheel, full_wheel, order):
    box.python = make_environment(sys.executable, tmp_path / "environment", "pytest-xdist")
    wheels = {"reprieve": full_wheel, "pytest-reprieve": wheel}
    box.write(
        "test_a.py",
        """
        import pathlib

        def test_waived(): assert 0
        def test_which(pytestconfig):
            hooks = pytestconfig.hook.pytest_addoption.get_hookimpls()
            names = [hook.function.__module__ for hook in hooks]
            pathlib.Path("loaded").write_text(" ".join(name for name in names if "reprieve" in name))
        """,
    )
    box.waive("test_a.py::test_waived SKIP")
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE")

    def loaded(*args, **variables):
        (box.folder / "loaded").unlink(missing_ok=True)
        run = box.run(box.python, "-m", "pytest", "-Werror", *args, **variables)
        plugins = box.lines("loaded")
        assert ("1 passed, 1 skipped" if plugins else "1 failed, 1 passed") in run.out
        return plugins

    for name in order:
        pip(box.python, "install", "--no-index", "--no-deps", "--no-compile", wheels[name])
    assert loaded() == loaded("-n1") == loaded("-p", "reprieve") == ["reprieve.plugin"]
    assert loaded("-p", "reprieve", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1") == ["reprieve.plugin"]
    assert loaded("-p", "no:reprieve") == loaded(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1") == []

    pip(box.python, "uninstall", "--yes", order[0])
    assert loaded() == [f"{order[1].replace('-', '_')}.plugin"]


@pytest.mark.slow
@pytest.mark.xdist_group("oldest")
def test_verify_releases_a_line_by_trials_on_the_oldest_python(box, on_oldest):
    source = "import sys\ndef test_x(): assert sys.version_info < (3, 11)\ndef test_y(): assert 0"
    trials.project(box, source, "full:py3.10/test_a.py::test_x SKIP (B-1)", "test_a.py::test_y SKIP (B-2)")
    run = box.reprieve("verify", "test_a.py", "--python", on_oldest, "--apply", "--json")
    assert [one["verdict"] for one in run.json["tests"]] == ["healthy", "failing"]
    assert box.lines() == ["test_a.py::test_y SKIP (B-2)"]


@pytest.mark.slow
@pytest.mark.xdist_group("oldest")
def test_a_pipeline_runs_its_shards_on_the_oldest_python(box, on_oldest):
    box.waive("full:pytest<8/test_a.py::test_waived SKIP (B-1)")
    stages = {"Unit": {"tests": "old waived wrong", "shards": 2}}
    pipelines.suite(box, stages, old="assert pytest.version_tuple < (8,)", waived="assert 0", wrong="assert 0")
    found = pipelines.run(box, "--python", on_oldest, "--disable-fail-fast")
    assert set(found["ran"]) == {"old", "wrong"}
    assert sorted(found["states"].values()) == ["failed", "passed"]


@pytest.mark.slow
@pytest.mark.xdist_group("oldest")
def test_a_line_for_a_gpu_says_what_to_install(box, on_oldest):
    box.write("test_a.py", "def test_x(): pass")
    box.waive("full:sm90/test_a.py SKIP")
    run = box.pytest("--reprieve-journal=j.jsonl")
    assert read_journal("j.jsonl").results["test_a.py::test_x"].outcome == "passed"
    assert "(install it, or pytest-reprieve[gpu]), so lines for a GPU (such as full:sm90/) do not apply" in run.out
