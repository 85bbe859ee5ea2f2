"""The main job on a scratch copy of miniserve, with the real commands. Stops if a step goes otherwise."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

UNLUCKY_HASH_SEED = "1"  # gives the long request the last block, so that the flaky test fails
FLAKY_TEST = "tests/test_draft.py::test_draft_step_stays_inside_the_pool"
POLLUTED_TEST = "tests/test_sampling.py::test_greedy_by_default"


def explain(text: str) -> None:
    print(f"\n### {text}", flush=True)


def run(command: str, expect: int = 0, **variables: str) -> None:
    print(f"\n$ {command}", flush=True)
    words = shlex.split(command)
    if words[0] in ("pytest", "reprieve"):
        words = [sys.executable, "-m", *words]
    code = subprocess.run(words, env={**os.environ, **variables}).returncode
    if code != expect:
        sys.exit(f"The demo expected exit code {expect}, and got {code}.")


def main() -> None:
    scratch = Path(tempfile.mkdtemp(prefix="reprieve-demo-")) / "miniserve"
    shutil.copytree(Path(__file__).parent / "miniserve", scratch, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    os.chdir(scratch)
    # Each trial would load whatever other plugins are installed.
    os.environ.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTEST_ADDOPTS="-p reprieve")
    run("git init --quiet")
    run("reprieve init")

    explain("Four bugs make main red.")
    run("pytest -q --tb=no --reprieve-journal=.reprieve/run.jsonl", expect=1, PYTHONHASHSEED=UNLUCKY_HASH_SEED)

    explain("The run goes into the history, and triage finds four causes behind the five failures.")
    run("reprieve ingest .reprieve/run.jsonl")
    run("reprieve triage", expect=1)

    explain("Give each cause its bug, and main is green.")
    run("reprieve triage --apply --bug 1=BUG-101 --bug 2=BUG-102 --bug 3=BUG-103 --bug 4=BUG-104")
    run("pytest -q", PYTHONHASHSEED=UNLUCKY_HASH_SEED)

    explain("Two bugs get their fixes. Without one, a third test passes two runs in three, and a fourth alone.")
    run("git apply fixes/detokenizer.patch fixes/memory.patch")

    explain("Whoever fixed a bug asks for proof, and its test comes back.")
    run("reprieve verify tests/test_detokenizer.py --jobs 2 --apply")

    explain("A nightly sweep finds the fix that nobody followed up. It keeps the flaky test and the polluted one.")
    run("reprieve sweep --budget 5m --jobs 2 --apply")

    explain("For whoever fixes that one: the fewest tests that show its failure.")
    run(f"reprieve reproduce {POLLUTED_TEST}")

    left = [line for line in Path("waives.txt").read_text().splitlines() if line.startswith("tests/")]
    if [line.split()[0] for line in left] != [FLAKY_TEST, POLLUTED_TEST]:
        sys.exit(f"The demo expected only the flaky and the polluted test to stay waived, and found {left}.")
    explain("Two bugs are unwaived and two are kept; fixes/ has their patches. A report shows where things stand.")
    run("reprieve report -o report.html")
    explain(f"`reprieve serve` in {scratch} shows the dashboard. The report is:\n{scratch / 'report.html'}")


if __name__ == "__main__":
    main()
