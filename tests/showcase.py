"""A project with months of history, like a real team's. `python -m tests.showcase FOLDER` makes one to look at."""

import json
import os
import random
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from xml.sax.saxutils import quoteattr

from reprieve.config.database import location
from reprieve.history.database import open_database
from reprieve.history.storing import Origin
from reprieve.ingest import DirectIntake
from reprieve.project import Project
from tests.reports import case, report

NIGHTS = 70
FILES = {"accuracy": "test_gsm8k", "attention": "test_paged_kv", "disaggregated": "test_transfer"}
MODELS = [
    f"{model}-{form}"
    for model in ("llama_8b", "llama_70b", "mixtral", "qwen3", "gemma")
    for form in ("fp8", "bf16", "nvfp4")
]
TESTS = [f"tests/test_{file}.py::{name}[{model}]" for file, name in FILES.items() for model in MODELS]
READY, FAILING, PASSING, FLAKY, RED = TESTS[0], TESTS[16], TESTS[32], TESTS[20], TESTS[4]
PERF = "tests/test_perf.py::test_throughput"
STAGES = ("H100-PyTorch-1", "B200-PyTorch-1")
OUT_OF_MEMORY = "OutOfMemoryError: CUDA out of memory. Tried to allocate 2.50 GiB"
TRACKER = """case $1 in *5001|*5002) echo '{"state": "closed"}';; *) echo '{"state": "open"}';; esac"""
SOURCE = f"""import os, pytest

@pytest.mark.parametrize("model", {MODELS})
def NAME(model):
    accuracy = 61.2 if os.path.exists("../broken") and "NAME" == "test_gsm8k" and "mixtral" in model else 74.9
    assert accuracy > 74, f"expected accuracy of 74.0, got {{accuracy}}"
"""


def make_showcase(folder, stages=STAGES):
    """`folder` has to be the working directory."""
    chance, now = random.Random(1), datetime.now(UTC)
    for file, name in FILES.items():
        _write(folder, f"tests/test_{file}.py", SOURCE.replace("NAME", name))
    _write(
        folder, "tests/test_perf.py", "def test_throughput(record_metric): record_metric('throughput', 4650, 'tok/s')"
    )
    _write(folder, "stages.yml", json.dumps({"stages": {name: {"gpus": 0} for name in stages}}))
    _write(folder, "bug-state", TRACKER)
    _write(folder, "reprieve.toml", 'tracker.command = "sh bug-state"')
    _git(now, "init", "-q", "--initial-branch=main")
    lines, commits = {}, []
    for age in range(200, 0, -1):
        day = now - timedelta(age)
        if _edit(lines, age, day, chance) or age <= NIGHTS:
            _write(folder, "waives.txt", "".join(f"{line}\n" for line in sorted(lines.values())))
            _git(day, "add", "--all")
            _git(day, "commit", "-q", "--allow-empty", "-m", "Update the waivers")
        if age <= NIGHTS:
            commits.append((age, day, _git(day, "rev-parse", "HEAD"), dict(lines)))
    project = Project.find()
    with open_database(location(project.config)) as database:
        for age, day, commit, waived in commits:
            run = None
            for stage in stages:
                path = _write(folder.parent, f"{stage}.xml", _night(age, stage, waived, chance).decode())
                origin = Origin(commit, "main", stage=stage, time=day.timestamp())
                run = DirectIntake(project, database, origin, database, run).add(path).run
    _git(now, "checkout", "-qb", "faster-moe")
    _git(now, "commit", "-q", "--allow-empty", "-m", "Fuse the experts")
    (folder.parent / "broken").touch()
    for _ in range(2):
        subprocess.run([sys.executable, "-m", "reprieve", "run", "--disable-fail-fast"], capture_output=True)
    _git(now, "checkout", "-q", "main")


def _edit(lines, age, day, chance):
    planned = {
        120: (READY, "XFAIL (https://bugs.example/browse/LLM-5001) # owner=ana"),
        95: (FAILING, f"XFAIL (https://bugs.example/browse/LLM-5002) # owner=bo until={day.date() + timedelta(30)}"),
        20: (PASSING, "XFAIL (LLM-5003) # owner=ana"),
        180: (FLAKY, "SKIP (LLM-4100)"),
    }
    spare = [test for test in TESTS if test not in (READY, FAILING, PASSING, FLAKY, RED) and "mixtral" not in test]
    if age in planned:
        lines[planned[age][0]] = " ".join(planned[age])
    elif age == 150:
        del lines[FLAKY]
    elif chance.random() < 0.25 and (test := chance.choice(spare)):
        scope, owner = chance.choice(["", "", "full:H100/", "full:B200/"]), chance.choice(["ana", "bo", "chen", "dara"])
        if not lines.pop(test, None):
            lines[test] = f"{scope}{test} SKIP (LLM-{5300 - age // 30}) # owner={owner}"
    else:
        return False
    return True


def _night(age, stage, waived, chance):
    cases = []
    for test in TESTS:
        file, _, name = test.partition("::")
        one = case(name, classname=file.removesuffix(".py").replace("/", "."))
        fails = (
            (test == FLAKY and chance.random() < 0.08)
            or (test == RED and age < 3 and "B200" in stage)
            or test == FAILING
        )
        if " SKIP " in waived.get(test, "") and (not waived[test].startswith("full:") or stage[:4] in waived[test]):
            one = one.replace("</", "<skipped/></")
        elif fails:
            error = "TimeoutError: no KV block arrived within 30 s" if test == FLAKY else OUT_OF_MEMORY
            text = f">       llm.generate(prompts)\nE       {error}\n\n{file}:41: Error"
            one = one.replace("</", f"<failure message={quoteattr(error)}>{text.replace('>', '&gt;')}</failure></")
        cases.append(one)
    level = 4200 if age > 45 else 4650 if age > 6 or "H100" in stage else 4180
    metric = f'<property name="metric.throughput" value="{chance.gauss(level, 30)}"/>'
    metric += '<property name="metric.throughput.unit" value="tok/s"/>'
    cases.append(
        case("test_throughput", classname="tests.test_perf").replace("</", f"<properties>{metric}</properties></")
    )
    return report(*cases)


def _write(folder, name, text):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)
    return folder / name


def _git(day, *arguments):
    who = {
        f"GIT_{role}_{part}": value
        for role in ("AUTHOR", "COMMITTER")
        for part, value in (
            ("NAME", "Author One"),
            ("EMAIL", "one@example.com"),
            ("DATE", day.isoformat(timespec="seconds")),
        )
    }
    return subprocess.run(
        ["git", *arguments], env=os.environ | who, check=True, capture_output=True, text=True
    ).stdout.strip()


if __name__ == "__main__":
    home = Path(sys.argv[1]).absolute()
    home.mkdir(parents=True)
    os.chdir(home)
    make_showcase(home)
