"""The pull request for flaky tests."""

import pytest

from tests.flakes import ERRORS, SOURCE, TEST, store_runs
from tests.team import Team


def test_its_lines_stay_until_they_are_needless(box, gitea, monkeypatch):
    team = Team(box, gitea, "release.max-rate = 0.3", fixed=())  # 11 clean runs release a test
    monkeypatch.setenv("REPRIEVE_FORGE_TOKEN", gitea.tokens["ci-bot"])
    box.write("test_a.py", SOURCE)
    team.push("main")

    def propose_after(runs):
        store_runs(box.folder / ".reprieve/history.db", runs)
        answer = box.reprieve("triage", "--flaky", "--open-pr", "--json").json
        return bool(answer["tests"][0]["proposed"]), answer["pull_request"] and answer["pull_request"]["action"]

    assert propose_after("FFF.") == (True, "opened")
    (pull,) = team.open_pulls()
    assert pull["title"].startswith("Waive 1 flaky test on main")
    assert f"{TEST} XFAIL ({gitea.url}/{team.repository}/issues/1)" in pull["body"]
    assert "3 flakes in 4 runs; 3 red runs and 6 min lost" in pull["body"]
    assert propose_after("." * 9) == (False, "unchanged")
    assert propose_after(".") == (False, "closed")


@pytest.mark.slow
def test_the_bot_keeps_flakes_apart_from_failures(box, gitea):
    team = Team(box, gitea, "bot.auto-waive = true\nbot.auto-waive-flaky = true", post_merge=True)
    box.write("test_a.py", f"def test_x(): raise ConnectionResetError({ERRORS['F'].message!r})")
    box.write("stages.yml", "stages: {CPU-1: {tests: [test_a.py]}}")
    commit, server = team.push("main"), team.server()
    store_runs(box.folder.parent / "server/.reprieve/history.db", "F.F.", platform="CPU")
    with server:
        assert team.post_merge(commit) == "failure"
        (pull,) = team.open_pulls()  # and none with a SKIP, which the next pass would close
        assert pull["head"]["ref"] == "reprieve/flaky-main"
        gitea.call("PATCH", f"{team.path}/pulls/{pull['number']}", state="closed")
        box.write("stages.yml", "stages: {CPU-1: {tests: [tests/test_detokenizer.py]}}")
        assert (team.post_merge(team.push("main")), team.open_pulls()) == ("success", [])
