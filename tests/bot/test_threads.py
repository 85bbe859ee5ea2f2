"""Conversations shaped like five public pull requests of TensorRT-LLM's, on the example project."""

from tests.sandbox import wait_for
from tests.team import Team

MEMORY = "tests/test_memory.py::test_forward_pass_fits"
DRAFT = "tests/test_draft.py::test_draft_step_stays_inside_the_pool"
B200, PERF = "DGX_B200-8_GPUs-PyTorch-1", "GB300-PyTorch-PerfSanity-Post-Merge-1"
AGAIN = "/bot run --disable-fail-fast"


def test_a_pull_request_that_only_adds_waivers_needs_no_command(box, gitea):
    team = Team(box, gitea)
    with team.server():
        box.waive(f"full:DGX_B200/{MEMORY}z[mtp=1] SKIP (https://nvbugs/6313060)")
        pull = team.propose("waive", "[None][test] Waive 1 failed cases for main in QA CI")
        wait_for(lambda: team.status(pull) == "failure")
        reply = team.ask(pull, '/bot run --stage-list ""')
        assert (reply.startswith("## Pipeline 1 failed"), "did you mean" in reply, "mend the list" in reply) == (
            True,
            True,
            True,
        )
        box.waive(f"full:DGX_B200/{MEMORY}[mtp=1] SKIP (https://nvbugs/6313060)")
        team.update("waive")
        wait_for(
            lambda: team.status(pull) == "success" and "check failed" not in "".join(team.comments(pull, "review"))
        )
        (review,) = team.comments(pull, "review")
        assert "+ full:DGX_B200/tests/test_memory.py" in review
        assert "Checks only" in team.ask(pull, '/bot run --stage-list ""')
        assert "`dev` passed" in team.ask(pull, '/bot skip --comment "Only waive tests"')
        assert team.statuses(team.head(pull)) == {"reprieve": ("success", "Skipped by dev: Only waive tests")}
        assert team.ran() == []


def test_a_fix_with_its_unwaive_where_a_new_run_aborts_the_old_and_partial_runs_add_up(box, gitea):
    team = Team(box, gitea, fixed=["detokenizer"], waivers=[f"{MEMORY} SKIP (https://nvbugs/5955792)"])
    with team.server() as server:
        box.git("apply", "fixes/memory.patch")
        box.waive()
        pull = team.propose("fix")
        first = team.start_and_hold(pull, f'/bot run --extra-stage "{B200}"')
        second = team.say(pull, f'/bot run --stage-list "{B200}"')
        assert "aborted, because `dev` sent `/bot run`" in team.reply(pull, first)
        # The reply comes before the old job has stopped, and a stage that it finished would be reused.
        wait_for(lambda: any(line["message"] == "job ended" and line["pipeline"] == 1 for line in server.logged()))
        team.let_go()
        assert team.reply(pull, second).startswith("## Pipeline 2 passed, partly tested")
        assert team.status(pull) == "pending"
        assert "that is a full pass" in team.ask(pull, "/bot run --gpu-type CPU")
        assert team.status(pull) == "success"
        assert ("2 stages reused" in team.ask(pull, "/bot run"), team.ran()) == (True, [])


def test_an_unwaive_alone_runs_only_its_test_and_each_rerun_only_what_failed(box, gitea):
    team = Team(box, gitea, waivers=[f"{MEMORY} SKIP (https://nvbugs/6272673)", "tests/test_detokenizer.py SKIP (B-2)"])
    with team.server():
        box.waive("tests/test_detokenizer.py SKIP (B-2)")
        pull = team.propose("unwaive", "[https://nvbugs/6272673][chore] Unwaive a test")
        box.write("../control/fail", "mtp=2|@dev ``` </details>\n/bot kill")
        for expected in (3, 1):
            reply = team.ask(pull, AGAIN)
            assert (reply.count("## Pipeline"), f"`{MEMORY}[mtp=2]`" in reply, len(team.ran())) == (1, True, expected)
        assert team.status(pull) == "failure"
        rendered = gitea.try_call("POST", "markdown", Text=reply, Mode="comment", Context=team.repository).text
        assert ("@dev" in rendered, 'href="/dev"' in rendered, "</details>" in rendered) == (True, False, False)
        (team.control / "fail").unlink()
        assert (team.ask(pull, AGAIN).startswith("## Pipeline 3 passed"), team.status(pull)) == (True, "success")
        assert f"{MEMORY}: {B200}" in team.comments(pull, "review")[0]


def test_an_unwaive_of_a_post_merge_test_runs_it_unasked_and_a_pass_can_be_reused(box, gitea):
    team = Team(box, gitea, "bot.approvers = ['tester']", waivers=[f"{DRAFT} SKIP (NVBUG-6280721)"])
    with team.server():
        box.waive()
        pull = team.propose("unwaive")
        assert "No pipeline of this pull request has passed" in team.ask(pull, "/bot reuse-pipeline")
        perf = '/bot run --post-merge --disable-fail-fast --stage-list "*PerfSanity*"'
        assert "needs the label `ci: post-merge approved`" in team.ask(pull, perf)
        box.write("miniserve/more.py", "")
        team.update("unwaive")
        assert f"| `{PERF}` | passed | 1 |" in team.ask(pull, AGAIN)
        box.write("miniserve/more.py", "LATER = True")
        team.update("unwaive")
        assert team.status(pull) == "pending"
        reply = team.ask(pull, "/bot reuse-pipeline")
        assert ("- `miniserve/more.py`" in reply, "never ran" in reply, team.status(pull)) == (True, False, "success")


def test_a_skip_while_the_unwaived_test_is_running_names_it_and_a_setting_forbids_that(box, gitea):
    team = Team(box, gitea, waivers=[f"{DRAFT} SKIP (https://nvbugs/6713424)"])
    skip = '/bot skip --comment "Only unwaive perf tests, no need to run the whole CI pipeline"'
    with team.server():
        box.waive()
        pull = team.propose("unwaive")
        running = team.start_and_hold(pull, f'/bot run --stage-list "{PERF}"')
        assert f"never ran to a pass:**\n\n- `{DRAFT} ({PERF})`" in team.ask(pull, skip)
        assert "was aborted" in team.reply(pull, running)
        assert "with unwaived tests that never ran" in team.statuses(team.head(pull))["reprieve"][1]
        box.git("checkout", "-q", "main")
        box.write("reprieve.toml", "bot.skip-unwaived = false\n" + (box.folder / "reprieve.toml").read_text())
        team.push("main")
        running = team.start_and_hold(pull, "/bot run")
        assert "`bot.skip-unwaived` is off" in team.ask(pull, skip)
        team.let_go()
        assert team.reply(pull, running).startswith("## Pipeline 2 passed")
        assert "never ran" not in team.ask(pull, skip)


def test_the_whole_loop_from_a_broken_main_to_a_test_given_back(box, gitea):
    settings = (
        "bot.auto-waive = true\nbot.sweep-every = '5s'\nbot.sweep-platforms = ['DGX_B200']\nserve.refresh = '2s'\n"
    )
    team = Team(
        box, gitea, settings + "release = {max-rate = 0.9, confidence = 0.6}\nreview.sign-off = true", post_merge=True
    )

    with team.server():
        assert team.post_merge(box.git("rev-parse", "HEAD")) == "success"
        box.git("apply", "--reverse", "fixes/memory.patch")
        assert team.post_merge(team.push("main", "Break it")) == "failure"
        assert team.post_merge(team.push("main", "Something else")) == "failure"
        (waive,) = team.open_pulls()
        (bug,) = gitea.call("GET", f"{team.path}/issues?type=issues")
        assert waive["title"] == "Waive 2 failing tests on main (build 3)"
        assert f"**Bug(s):** <{bug['html_url']}>" in waive["body"]
        wait_for(lambda: team.status(waive["number"]) == "success" and team.comments(waive["number"], "review"))
        assert "No problems" in team.comments(waive["number"], "review")[0]

        box.write("miniserve/other.py", "")
        other = team.propose("other")
        assert "this is not your change" in team.ask(other, "/bot run --add-multi-gpu-test")
        team.merge(waive["number"])
        assert team.ask(other, "/bot run --add-multi-gpu-test").partition("\n")[0].endswith("passed")

        box.git("apply", "fixes/memory.patch")
        box.write("miniserve/fix.py", "")  # or this would be a tree that has passed before
        team.push("main", "Fix it")
        wait_for(lambda: len(team.open_pulls()) == 2, pause=0.5)
        unwaive = team.open_pulls()[0]
        assert (unwaive["title"], "proven" in unwaive["body"]) == (
            "Remove 2 waivers on main for DGX_B200",
            True,
        )
        wait_for(lambda: team.status(unwaive["number"]) == "pending")
        assert f"| `{B200}` | passed | 2 |" in team.ask(unwaive["number"], "/bot run")
        assert team.status(unwaive["number"]) == "success"
        team.merge(unwaive["number"])
        assert box.lines() == []
        assert "No test is waived for this bug" in team.comments(bug["number"])[0]
