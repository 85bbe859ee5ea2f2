"""The steps of docs/from-trtllm.md. After each, a stage is red for a broken test and green without one."""

import re
import shlex
from pathlib import Path

from tests.upstream.checkout import STAGE, TEST_DB, outcomes_in

PAGE = (Path(__file__).parents[2] / "docs/from-trtllm.md").read_text()


def commands_of(step):
    text = re.search(rf"(?s)\n## {step}\. .*?(?=\n## )", PAGE)[0]
    lines = "".join(re.findall(r"(?s)```sh\n(.*?)```", text)).replace("$STAGE", STAGE).replace("$OUT", "../out")
    return [shlex.split(line, comments=True)[1:] for line in lines.splitlines() if line.startswith("reprieve")]


def test_each_step_leaves_the_old_pipeline_working(box, checkout):
    def take(step, *codes):
        assert [box.reprieve(*words).code for words in commands_of(step)] == list(codes)

    def assert_as_before(**how):
        assert checkout.jenkins(STAGE, **how).code == 1
        assert outcomes_in(box.folder / "../out") == before

    checkout.plant("flash")
    checkout.jenkins(STAGE)
    before = outcomes_in(box.folder / "../out")
    assert [name for name, outcome in before.items() if outcome == "failed"] == ["test_flash"]
    take(1, 0, 0)
    assert_as_before()
    take(2, 0, 1)
    take(3, 0)
    listing = (box.folder / "../out/list.txt").rename(box.folder.parent / "list.txt")
    assert listing.read_text().splitlines() == TEST_DB["l0_h100"]
    checkout.remove_lines("# flags")
    assert_as_before(listing=listing)
    checkout.remove_lines("list_hooks.")
    assert_as_before(listing=listing)
    listing.write_text("unittest/attention/test_utils.py\naccuracy/test_models.py::TestLite::test_gone\n")
    done = checkout.jenkins(STAGE, listing=listing)
    assert done.code == 1
    assert "list.txt:2: no collected test is accuracy/test_models.py::TestLite::test_gone" in done.out
    box.commit()
    take(5, 0, 1)
    assert outcomes_in(box.folder / "../out" / STAGE) == before
