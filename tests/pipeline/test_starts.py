"""The `[start]` tables, and stages' fields by pattern."""

import pytest

from reprieve.project import Project
from tests.pipelines import run, suite


def test_the_whole_suite_runs_each_test_once_and_as_its_innermost_table_says(box):
    settings = """
        start.sub = {folder = "sub", env = {WHERE = "{stage} {project}"}}
        start."sub/deep" = {folder = "sub/deep", pytest-args = "--basetemp={output}/own"}
    """
    suite(box, None, settings, a="assert os.path.exists('reprieve.toml')")
    box.write("sub/test_b.py", f"import os\ndef test_b(): assert os.environ['WHERE'] == 'all {box.folder}'")
    box.write("sub/deep/test_c.py", "def test_c(tmp_path): assert tmp_path.parts[-3:-1] == ('all', 'own')")
    found = run(box)
    assert (found["code"], found["stages"][0]["passed"]) == (0, 3), found


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("start.absent = {}", "there is no 'absent'"),
        ("start.'.'.folder = 'absent'", "'absent' is not a folder"),
        ("start.'.'.pytest-args = '--out={ouput}'", "only the placeholders {project}, {stage}, {output}, {list}"),
        ("builds.a = {command = 'true', cpu = 'aarch64'}", "needs outputs"),
    ],
)
def test_a_slip_is_refused(box, settings, cause):
    box.write("reprieve.toml", settings)
    box.reprieve("list").assert_refused("reprieve.toml:1", cause)


def test_a_pattern_outranks_a_map_and_a_stages_own_fields_outrank_it(box):
    box.write("map.groovy", 'testConfigs = ["A-Ray-1": ["a", "l", 1, 1], "B-2_Nodes-1": ["b", "l", 1, 1, 8, 2]]')
    box.write("l", "test_a.py\n")
    box.write("reprieve.toml", 'stages = ["map.groovy", "more.yml"]')
    box.write(
        "more.yml",
        """
        stages:
          A-Ray-1: {image: own, env: {A: own}}
          "*": {pool: any, image: all, env: {A: all, B: all}, pytest-args: -x}
          "*-Ray-*": {pytest-args: --run-ray}
          "*-Rey-*": {image: none}
        """,
    )
    first, second = Project.find().suite.stages
    assert (first.pool, first.image, first.env) == ("any", "own", {"A": "own", "B": "all"})
    assert (first.pytest_args, second.pytest_args) == (("-x", "--run-ray"), ("-x",))
    assert (first.ranks, second.ranks, second.image) == (1, 8, "all")
    assert "the pattern *-Rey-* of the stage files matches no stage" in box.reprieve("plan").err
