"""GitHub Actions on this machine: `act`, with stand-ins for the four actions that it would download."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from tests.sandbox import require_program

TOP = Path(__file__).parents[2]
ACTION = "team/reprieve@main"
OLD, NEW = "3.10", "{}.{}".format(*sys.version_info)

_STAND_INS = {
    "actions/checkout@v4": (
        ["fetch-depth"],
        """if [ "$fetch_depth" = 0 ]; then git clone --quiet "$STATE/remote.git" .
        else git init --quiet && git remote add origin "file://$STATE/remote.git" && depth=--depth=1; fi
        git fetch --quiet $depth origin "$GITHUB_REF"
        git checkout --quiet FETCH_HEAD && if [ -z "$GITHUB_HEAD_REF" ]; then git checkout --quiet -B main; fi""",
    ),
    "actions/setup-python@v5": (
        ["python-version", "update-environment"],
        """if [ "$update_environment" = false ]; then echo "python-path=$OWN_PYTHON" >>"$GITHUB_OUTPUT"
        else echo "$STATE/python$python_version/bin" >>"$GITHUB_PATH"; fi""",
    ),
    "actions/upload-artifact@v4": (["name", "path", "overwrite", "retention-days"], 'cp "$path" "$STATE/artifacts"'),
    "actions/download-artifact@v4": (["pattern", "merge-multiple", "path"], 'cp -r "$STATE/artifacts" "$path"'),
}


def prepare(state):
    """All that needs the network: the wheels that the jobs install, and an empty environment for each Python."""
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    shutil.copytree(TOP, state / "action", ignore=shutil.ignore_patterns(".*", "tests", "build", "__pycache__"))
    subprocess.run([*pip, "download", "--dest", state / "wheels", state / "action", "hatchling"], check=True)
    for version, program in ((OLD, require_program(f"python{OLD}")), (NEW, sys.executable)):
        subprocess.run([program, "-m", "venv", folder := state / f"python{version}"], check=True)
        subprocess.run(
            [*pip, "--python", folder, "download", "-d", state / "wheels", "pytest", "hatchling"], check=True
        )


class Runner:
    def __init__(self, box, state, github):
        self.box, self.state, self.github = box, state, github
        self.runs = 0
        self._flags = [f"--local-repository={ACTION}={state / 'action'}"]
        for name, (inputs, script) in _STAND_INS.items():
            env = {one.replace("-", "_"): f"${{{{ inputs.{one} }}}}" for one in inputs}
            action = {
                "inputs": {one: {"default": ""} for one in inputs},
                "outputs": {"python-path": {"value": "${{ steps.it.outputs.python-path }}"}},
                "runs": {"using": "composite", "steps": [{"id": "it", "shell": "bash", "env": env, "run": script}]},
            }
            self._flags.append(
                f"--local-repository={name}={box.write(state / name / 'action.yml', yaml.dump(action)).parent}"
            )
        # The forge's address for git leads to the local remote too.
        self._git = box.write(
            state / "gitconfig", f'[url "{state}/remote.git"]\ninsteadOf = {github.url}/team/project.git\n'
        )

    def run(self, event, payload=None, *, has_command=True):
        """Without `has_command`, the action has to install it."""
        self.runs += 1
        shutil.rmtree(self.state / "artifacts", ignore_errors=True)
        (self.state / "artifacts").mkdir()
        (tools := self.state / f"tools{self.runs}").mkdir()
        if has_command:
            (tools / "reprieve").symlink_to(Path(sys.executable).with_name("reprieve"))
        env = {
            "STATE": self.state,
            "OWN_PYTHON": sys.executable,
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": self.state / "wheels",
            "GIT_CONFIG_GLOBAL": self._git,
            "GITHUB_SERVER_URL": self.github.url,
            "GITHUB_REPOSITORY": "team/project",
        }
        return self.box.run(
            *("env", "-i", f"PATH={tools}:/usr/bin:/bin", f"HOME={self.state}", "ACT_DISABLE_VERSION_CHECK=1"),
            *(require_program("act"), event, "-P", "ubuntu-latest=-self-hosted", "--secret=GITHUB_TOKEN=s3cret"),
            *("--no-cache-server", "--action-offline-mode", "--container-daemon-socket=-", "--no-skip-checkout"),
            f"--eventpath={self.box.write(self.state / 'event.json', json.dumps(payload or {}))}",
            *(f"--env={name}={value}" for name, value in env.items()),
            *self._flags,
        )
