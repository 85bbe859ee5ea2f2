"""`python -m tests.released.record` adds the installed Reprieve's folder here. Run it once, at a release.

It needs Gitea and, as root, Slurm; the tests need neither. `recording/` is what happens to the project and what is
asked, `observing.py` asks, and `comparing.py` says what a later release may change. Never edit a release's folder.
"""

import itertools
import sys
import tempfile
from pathlib import Path

import reprieve
from tests.released import observing
from tests.released.forge import upgraded_server
from tests.released.recording import cases
from tests.released.recording.storing import as_json, store_everything, without_host
from tests.released.releases import Release, empty_checkout, restored


def record(release, scratch):
    with empty_checkout(scratch / "first") as checkout:
        files = store_everything(checkout)
    _write(release.stored, files)
    # The answers are about the files as they were kept, and not as they were made.
    answers = _ask(release, (scratch / str(number) for number in itertools.count()))
    _write(release.answers, {f"{name}.json": without_host(as_json(one)) for name, one in answers.items()})


def _ask(release, homes):
    def afresh(question, *arguments, branch="main"):
        with restored(release, next(homes), branch) as checkout:
            return question(checkout, *arguments)

    with restored(release, next(homes)) as checkout:
        runs = checkout.sql("SELECT source, min(run) AS run FROM runs JOIN reports ON id = report GROUP BY source")
        runs = {row["source"]: row["run"] for row in runs}
        numbers = {"xml": runs["results.xml"], "journal": runs["run.jsonl"]}
        answers = {
            "parameters": observing.parameters(),
            "bot-flags": {words: observing.bot_flag(checkout, words) for words in cases.BOT_FLAGS},
            "python-api": {call: {"call": call} | observing.python_call(checkout, call) for call in cases.PYTHON_CALLS},
            "replies": {
                f"{row['id']} {row['verb']} {row['phase']}": {"id": row["id"]} | observing.comment_and_status(row)
                for row in checkout.sql("SELECT * FROM requests")
            },
        }
        routes = cases.routes(**numbers, pipelines=[row["id"] for row in checkout.sql("SELECT id FROM pipelines")])
        with upgraded_server(release, checkout) as server:
            answers["openapi"] = observing.openapi(server)
            answers["routes"] = {route: {"route": route} | observing.page(server, route) for route in routes}
    for name, group in {"shapes": cases.SHAPES, "readings": cases.READINGS, "reuse": cases.REUSE}.items():
        asked = {title: case | {"command": case["command"].format(**numbers)} for title, case in group.items()}
        answers[name] = {
            title: case | afresh(observing.command, case, branch=case["branch"]) for title, case in asked.items()
        }
    return answers | {
        "about": {"python": sys.version_info[:2], "exports": reprieve.__all__},
        "plugin": {
            title: {"words": words} | afresh(observing.pytest_run, words) for title, words in cases.PYTEST_RUNS.items()
        },
        "slurm-job": afresh(observing.queued_slurm_job),
        "bot-jobs": {
            kind: {"kind": kind, "result": afresh(observing.bot_job, release, kind)} for kind in cases.BOT_JOBS
        },
    }


def _write(folder, files):
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())


if __name__ == "__main__":
    folder = Path(__file__).resolve().with_name(reprieve.__version__)
    if folder.exists():
        sys.exit(f"{folder} is there already, and what a release promised never changes")
    with tempfile.TemporaryDirectory(prefix="reprieve-") as scratch:
        record(Release(folder), Path(scratch))
