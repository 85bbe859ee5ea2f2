import shutil
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[1] / "examples/miniserve"
FAILURES = {
    "draft": {"test_draft_step_stays_inside_the_pool"},
    "memory": {"test_forward_pass_fits[mtp=1]", "test_forward_pass_fits[mtp=2]"},
    "detokenizer": {"test_one_token_response_is_never_empty"},
    "sampling": {"test_greedy_by_default"},
}


@pytest.mark.parametrize("bug", FAILURES)
def test_each_patch_mends_its_own_bug_and_no_other(box, bug):
    shutil.copytree(EXAMPLE, box.folder, dirs_exist_ok=True)
    box.commit()
    box.git("apply", f"fixes/{bug}.patch")
    outcomes = box.pytest(PYTHONHASHSEED="1").outcomes
    failed = {name for name, outcome in outcomes.items() if outcome == "failed"}
    assert failed == set().union(*FAILURES.values()) - FAILURES[bug]
