"""A repository on a real Gitea, with its people and its bot."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

from tests.sandbox import wait_for
from tests.server import SECRET, Server

EXAMPLE = Path(__file__).parents[1] / "examples/miniserve"
STAGES = """
    stages:
      CPU-Generic-1: {tests: [tests/test_detokenizer.py]}
      DGX_B200-8_GPUs-PyTorch-1: {tests: [tests/test_memory.py]}
      GB300-PyTorch-PerfSanity-Post-Merge-1: {tests: [tests/test_draft.py]}
"""
# `hold` keeps every test waiting, `fail` fails the tests that it names, and `env` shows what a job can see.
CONFTEST = """
    import os, pathlib, time, pytest

    @pytest.fixture(autouse=True)
    def by_remote_control(request):
        control = pathlib.Path(os.environ["CONTROL"])
        (control / "env").write_text(repr(os.environ))
        with (control / "ran").open("a") as file:
            print(request.node.name, file=file)
        while (control / "hold").exists():
            time.sleep(0.05)
        if (control / "fail").exists() and (words := (control / "fail").read_text().split("|"))[0] in request.node.name:
            raise RuntimeError(words[1])
"""
ENDINGS = ("passed", "failed", "aborted", "inconclusive", "could not run", "partly tested")


class Team:
    """`tester` owns the repository, `dev` may write to it, `guest` may read it, and `ci-bot` is the bot."""

    def __init__(
        self, box, gitea, settings="", *, fixed=("memory", "detokenizer", "draft"), waivers=(), post_merge=False
    ):
        self.box, self.gitea, self.control = box, gitea, box.folder.parent / "control"
        self.control.mkdir()
        self.repository = gitea.new_repository()
        self.path = f"repos/{self.repository}"
        for login, permission in (("ci-bot", "admin"), ("dev", "write"), ("guest", "read")):
            gitea.call("PUT", f"{self.path}/collaborators/{login}", permission=permission)
        shutil.copytree(EXAMPLE, box.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__", ".*"))
        forge = f"forge = {{kind = 'gitea', url = '{gitea.url}', repository = '{self.repository}'}}"
        box.write(
            "reprieve.toml",
            f"{forge}\nbot.post-merge = {str(post_merge).lower()}\nserve.commands-per-minute = 100\n{settings}",
        )
        box.write("stages.yml", STAGES)
        box.write("conftest.py", CONFTEST)
        box.waive(*waivers)
        box.commit("Begin")
        for name in fixed:
            box.git("apply", f"fixes/{name}.patch")
        box.git(
            "remote", "add", "origin", f"{gitea.url.replace('//', f'//tester:{gitea.token}@')}/{self.repository}.git"
        )
        self.push("main")
        self.variables = {
            "REPRIEVE_FORGE_TOKEN": gitea.tokens["ci-bot"],
            "CUDA_VISIBLE_DEVICES": "0,1,2,3,4,5,6,7",
            "CONTROL": str(self.control),
            "PYTHONHASHSEED": "1",  # with which the example's flaky test fails
        }

    def server(self, *, webhooks=True, home=None):
        home = home or self.box.folder.parent / "server"
        if not home.exists():
            home.mkdir()
            shutil.copy(self.box.folder / "reprieve.toml", home)
        server = Server(home, **self.variables)
        if webhooks:
            config = {"url": f"{server.url}/webhook", "content_type": "json", "secret": SECRET}
            events = ["push", "pull_request", "issue_comment"]
            self.gitea.call("POST", f"{self.path}/hooks", type="gitea", active=True, events=events, config=config)
        return server

    def configure(self, settings, stages=None):
        """Before the server starts."""
        self.box.write("reprieve.toml", f"{(self.box.folder / 'reprieve.toml').read_text()}\n{settings}".encode())
        if stages:
            self.box.write("stages.yml", json.dumps({"stages": stages}))
        return self.push("main")

    def push(self, branch, message="Change", **variables):
        self.box.git("checkout", "-qB", branch)
        commit = self.box.commit(f"{message}\n\nSigned-off-by: Author One <one@example.com>", **variables)
        self.box.git("push", "-qf", "origin", branch)
        return commit

    def propose(self, branch, title="[None][fix] A change", base="main", *, wait=True):
        self.push(branch)
        number = self.gitea.call("POST", f"{self.path}/pulls", "dev", head=branch, base=base, title=title)["number"]
        if wait:
            wait_for(lambda: self.statuses(self.head(number)))
        return number

    def update(self, branch):
        commit = self.push(branch)
        wait_for(lambda: self.statuses(commit))

    def head(self, number):
        return self.gitea.call("GET", f"{self.path}/pulls/{number}")["head"]["sha"]

    def statuses(self, commit):
        found = self.gitea.call("GET", f"{self.path}/commits/{commit}/status")["statuses"] or []
        return {one["context"]: (one["status"], one["description"]) for one in found}

    def status(self, number, context="reprieve"):
        return self.statuses(self.head(number)).get(context, (None,))[0]

    def post_merge(self, commit):
        def state():
            return self.statuses(commit).get("reprieve/post-merge", ("pending",))[0]

        wait_for(lambda: state() != "pending", pause=0.2)
        return state()

    def say(self, number, text, who="dev"):
        return self.gitea.call("POST", f"{self.path}/issues/{number}/comments", who, body=text)["id"]

    def comments(self, number, key=""):
        found = self.gitea.call("GET", f"{self.path}/issues/{number}/comments")
        own = [one["body"] for one in found if one["user"]["login"] == "ci-bot"]
        return [body.partition("\n")[2] for body in own if body.startswith(f"<!-- reprieve: {key}")]

    def reply(self, number, comment, endings=ENDINGS):
        """The bot's one comment for a command, once its heading ends so."""

        found = []

        def is_final():
            found[:] = self.comments(number, f"reply {comment} ")
            heading = "".join(found).partition("\n")[0]
            return heading and (not heading.startswith("## Pipeline") or heading.endswith(endings))

        wait_for(is_final, pause=0.2)
        (text,) = found
        return text

    def ask(self, number, text, who="dev", endings=ENDINGS):
        self.box.write("../control/ran", "")
        return self.reply(number, self.say(number, text, who), endings)

    def start_and_hold(self, number, text):
        """A pipeline that is in the middle of a test."""
        self.box.write("../control/hold", "")
        self.box.write("../control/ran", "")
        comment = self.say(number, text)
        wait_for(self.ran)
        return comment

    def let_go(self):
        (self.control / "hold").unlink()

    def ran(self):
        return sorted(self.box.lines("../control/ran"))

    def open_pulls(self):
        return self.gitea.call("GET", f"{self.path}/pulls?state=open")

    def merge(self, number):
        wait_for(
            lambda: self.gitea.try_call("POST", f"{self.path}/pulls/{number}/merge", Do="merge").is_success, pause=0.5
        )
        self.box.git("checkout", "-q", "main")
        self.box.git("pull", "-q", "--ff-only", "origin", "main")

    def comment_event(self, number, comment, text, who="dev", at=None):
        """A webhook's payload, for a comment that need not exist."""
        moment = datetime.fromtimestamp(int(at), UTC).isoformat() if at else datetime.now(UTC).isoformat()
        return {
            "action": "created",
            "repository": {"full_name": self.repository},
            "issue": {"number": number, "pull_request": {"merged": False}},
            "comment": {
                "id": comment,
                "user": {"login": who},
                "body": text,
                "created_at": moment,
                "updated_at": moment,
            },
        }
