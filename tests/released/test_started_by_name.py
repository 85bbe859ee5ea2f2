"""A job that was queued before an upgrade, or a server that is still running, starts today's code in the old way."""

from tests.released import observing
from tests.released.comparing import assert_kept, assert_same_shape
from tests.released.releases import each_case, each_release, restored


@each_release
def test_a_queued_slurm_job_runs_its_stage_and_leaves_the_same_files(release, tmp_path):
    with restored(release, tmp_path) as checkout:
        assert_kept(release.pinned("slurm-job"), observing.queued_slurm_job(checkout))


@each_case("bot-jobs")
def test_a_job_of_the_bot_takes_the_old_order_and_gives_the_old_result(release, case, tmp_path):
    with restored(release, tmp_path) as checkout:
        now = observing.bot_job(checkout, release, case["kind"])
    assert "error" not in now
    assert_kept(case["result"], now, unpinned=r"\.(summary|headline|next_step|report|warnings)$")
    assert_same_shape(case["result"], now)
