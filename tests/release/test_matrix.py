"""A version matrix: waived by leg, proven by leg, and released in one edit. Its legs differ in a package."""

import json
import time
from datetime import UTC, datetime

import pytest

from tests.sandbox import QUICK_START
from tests.trials import THIS_PYTHON, X, decisions, ordinary_run, project, store_trials, sweep

pytestmark = pytest.mark.slow
ON_TWO = """import importlib.metadata, os, pytest
def test_x():
    assert importlib.metadata.version('lib') < '2' or os.path.exists('../fixed')
"""


@pytest.fixture
def use_lib(box, monkeypatch):
    """Installs that version of `lib`, for this process and for pytest's."""
    site = box.folder.parent / "site"
    site.mkdir()
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", f"{QUICK_START}:{site}")
    return lambda version: box.write("../site/lib-0.dist-info/METADATA", f"Name: lib\nVersion: {version}\n")


def on_each(use_lib, job):
    return [(use_lib(version), job())[1] for version in ("1.9", "2.1")]


def test_a_line_is_for_the_failing_leg_and_only_that_leg_can_prove_it(box, use_lib):
    project(box, ON_TWO)
    on_each(use_lib, lambda: ordinary_run(box))
    assert box.reprieve("triage", "--commit=HEAD", "--apply", "--bug=B-1").code == 0
    assert box.lines()[0].startswith(f"full:lib>=2/{X} SKIP")
    box.commit()
    assert on_each(use_lib, lambda: box.pytest().outcomes["test_x"]) == ["passed", "skipped"]
    assert on_each(use_lib, lambda: decisions(sweep(box))) == [{}, {"test_x": "keep"}]
    box.write("../fixed", "")
    assert decisions(sweep(box, "--apply")) == {"test_x": "release"}


def test_passes_on_one_leg_only_narrow_a_line_that_the_other_needs(box, use_lib):
    project(box, ON_TWO, f"{X} SKIP (B-1)")
    on_each(use_lib, lambda: ordinary_run(box))
    assert on_each(use_lib, lambda: decisions(sweep(box))) == [{"test_x": "narrow"}, {"test_x": "narrow"}]
    assert decisions(sweep(box, "--combine", "--apply")) == {"test_x": "narrow"}
    assert box.lines() == [f"full:lib>=2/{X} SKIP (B-1)"]


def test_one_edit_needs_every_legs_sweep_of_this_code(box, use_lib):
    project(box, ON_TWO, f"{X} SKIP (B-1)")
    box.write("../fixed", "")
    on_each(use_lib, lambda: ordinary_run(box))
    box.reprieve("sweep", "--combine").assert_refused("no sweep of this code")
    on_each(use_lib, lambda: sweep(box))
    combined = box.reprieve("sweep", "--combine", "--json").json
    assert (combined["added"], len(combined["removed"]), combined["rehearsed"]) == ([], 1, True)

    box.write("other.py", "")
    box.commit()
    sweep(box)  # the other leg has its proof, but no run and no rehearsal of this code
    assert [one["platform"] for one in box.reprieve("sweep", "--combine", "--json").json["added"]] == ["lib<2"]
    store_trials("F")
    assert decisions(sweep(box, "--combine")) == {"test_x": "keep"}


def test_a_leg_that_no_scope_can_name_keeps_the_whole_line(box, use_lib):
    project(box, "import importlib.metadata\ndef test_x(): importlib.metadata.version('lib')", f"{X} XFAIL (B-1)")
    ordinary_run(box)
    use_lib("2.1")
    ordinary_run(box)
    assert decisions(sweep(box, "--apply")) == {"test_x": "keep"}


@pytest.mark.parametrize(("days", "left"), [(5, [f"full:py3.10/{X} SKIP (B-1)"]), (45, [])])
def test_a_leg_that_has_long_been_silent_holds_no_line(box, days, left):
    project(box, "def test_x(): pass", f"{X} SKIP (B-1)")
    box.pytest("--reprieve-journal=old.jsonl")
    header, *rest = box.lines("old.jsonl")
    older = json.loads(header) | {"python": "3.10.1", "versions": {"python": "3.10.1"}}
    box.write("old.jsonl", "\n".join([json.dumps(older), *rest, ""]))
    then = datetime.fromtimestamp(time.time() - days * 86400, UTC).isoformat()
    assert box.reprieve("ingest", "old.jsonl", f"--time={then}").code == 0
    ordinary_run(box)
    sweep(box, "--apply")
    assert box.lines() == left


def test_one_legs_pass_neither_clears_anothers_failure_nor_makes_it_a_flake(box, use_lib):
    project(box, ON_TWO)
    for _ in range(3):
        box.commit()
        for version in ("2.1", "1.9"):
            use_lib(version)
            ordinary_run(box)
    overview = box.reprieve("report", "--json", "-o", "../report.html").json["overview"]
    assert ([one["stage"] for one in overview["red"]], overview["flakiest"]) == (["linux&lib>=2"], [])
    assert "## The run: failed" in box.reprieve("report", "--format=markdown").out


@pytest.mark.parametrize("whole_file", [False, True])
@pytest.mark.parametrize(("skips_in_ci", "left"), [(True, []), (False, [f"full:lib<2/{X} SKIP (B-1)"])])
def test_a_leg_on_which_the_test_skips_itself_holds_no_line(box, use_lib, skips_in_ci, left, whole_file):
    skip = (
        "if importlib.metadata.version('lib') < '2' and 'CAN' not in os.environ: pytest.skip(allow_module_level=True)"
    )
    source = ON_TWO.replace(*(("def", f"{skip}\ndef") if whole_file else ("assert", f"{skip}\n    assert")))
    project(box, source)
    of_ci = {} if skips_in_ci else {"CAN": "1"}
    on_each(use_lib, lambda: ordinary_run(box, **of_ci))
    project(box, source + "# mended", f"{X} SKIP (B-1)")
    box.write("../fixed", "")
    on_each(use_lib, lambda: (ordinary_run(box, **of_ci), sweep(box)))
    sweep(box, "--combine", "--apply")
    assert box.lines() == left


def test_a_file_that_one_leg_cannot_import_is_waived_there_and_comes_back(box, use_lib):
    project(box, ON_TWO.replace("def test_x():\n    ", "") + "def test_x(): pass")
    on_each(use_lib, lambda: ordinary_run(box))
    (group,) = box.reprieve("triage", "--commit=HEAD", "--json").json["groups"]
    assert [(line["platform"], line["test"]) for line in group["proposed"]] == [("lib>=2", "test_a.py")]
    box.waive("test_a.py SKIP (B-1)")
    for left in (["full:lib>=2/test_a.py SKIP (B-1)"], []):
        box.commit()
        on_each(use_lib, lambda: (ordinary_run(box), sweep(box)))
        sweep(box, "--combine", "--apply")
        assert box.lines() == left
        box.write("../fixed", "")


def test_a_sweep_with_an_older_package_than_ci_proves_nothing(box, use_lib):
    project(box, ON_TWO, f"{X} XFAIL (B-1)")
    use_lib("2.1")
    ordinary_run(box)
    use_lib("1.9")
    swept = sweep(box)["test_x"]
    assert (swept["decision"], swept["runs"]) == ("keep", 0)
    assert "lib 1.9, where CI has 2.1" in swept["why"]


def test_a_failure_under_an_overridden_setting_is_tried_under_it(box):
    project(box, "import warnings\ndef test_x(): warnings.warn('old')")
    ordinary_run(box, "-o", "filterwarnings=error", "-o", "junit_family=xunit1")
    box.waive(f"{X} SKIP (B-1)")
    assert sweep(box)["test_x"]["why"] == "it still fails: UserWarning: old"


def test_junit_xml_tells_its_leg_too(box, use_lib):
    project(box, ON_TWO)
    for version in ("1.9", "2.1"):
        use_lib(version)
        box.pytest(f"--junitxml={version}.xml")
    (group,) = box.reprieve("triage", "1.9.xml", "2.1.xml", "--json").json["groups"]
    assert [line["platform"] for line in group["proposed"]] == ["lib>=2"]
    assert (group["status"], group["legs"]) == ("new", ["linux&lib>=2"])


def test_a_flake_is_not_waived_for_the_python_that_it_happened_on(box):
    project(box, "import os\ndef test_x(): assert not os.environ.get('FAIL')")
    for python, fail in (("3.10", ""), (THIS_PYTHON, ""), (THIS_PYTHON, "1")):
        ordinary_run(box, python=python, FAIL=fail)
    (group,) = box.reprieve("triage", "--json").json["groups"]
    assert (group["status"], group["proposed"][0]["platform"]) == ("flaky", None)
