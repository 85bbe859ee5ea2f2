"""What a release is asked. Each question is stored beside its answer, so an edit here changes no older release."""

from tests.released.recording.project import ADDS, MENDED, PARTLY, POOL, RELEASED, SPEED


def case(command, branch="main", files=None):
    return {"command": command, "branch": branch} | ({"files": files} if files else {})


_SIDES = {
    f"../{side}.txt": f"{MENDED} SKIP (BUG-9)\n{POOL} SKIP (BUG-{number})\n"
    for number, side in enumerate(("base", "ours", "theirs"), 1)
}
_SKIPS_ITSELF = {"conftest.py": "import pytest\ndef pytest_runtest_call(): pytest.skip()\n"}
_DOUBTFUL = f"{POOL} SKIP (BUG-1)\n{ADDS}_up SKIP (BUG-2)\ntests/test_generated.py::test_made SKIP (BUG-3)\n"

# The exit code, and the key paths with their types.
SHAPES = {
    "init": case("init --json"),
    "list with an unreadable line": case("list --json -S ../stored/unreadable-waives.txt"),
    "waive": case(f"waive {ADDS} {PARTLY} --bug BUG-4 --json"),
    "waive in place of a line": case(
        f"waive {POOL} --bug BUG-9 --xfail --match pool --owner bo --until 2999-01-01 --replace --json"
    ),
    "unwaive a part of a line": case(f"unwaive {PARTLY} --platform CPU --narrow --json"),
    "unwaive what is not waived": case(f"unwaive {ADDS} --json"),
    "verify a failing test": case(f"verify {POOL} --seed 1 --json"),
    "verify a healthy test": case(f"verify {PARTLY} --runs 1 --seed 1 --runner local --apply --json"),
    "evidence of a fix": case("evidence --before 10/100 --after 0/100 --json"),
    "evidence that is too thin": case("evidence --after 0/1 --json"),
    "bisect": case(f"bisect {ADDS} --good main --bad broken --confidence 0.5 --seed 1 --json"),
    "check": case("check --json", files={"waives.txt": _DOUBTFUL}),
    "fmt": case("fmt --json", files={"waives.txt": f"{POOL} SKIP (BUG-1)\n{MENDED} SKIP (BUG-2)\n"}),
    "fmt --check": case("fmt --check --json", files={"waives.txt": f"{POOL}  SKIP (BUG-1)\n"}),
    "diff": case("diff waives feature --json"),
    "merge with a conflict": case("merge ../base.txt ../ours.txt ../theirs.txt --json", files=_SIDES),
    "effective": case("effective --base waives --json", "feature"),
    "effective with a conflict": case(
        "effective --base feature --json", files={"waives.txt": f"{PARTLY} SKIP (B-5)\n"}
    ),
    "review": case("review --base main --title Untidy --json", "feature"),
    "sign-off that is missing": case("sign-off ../message", files={"../message": "Change\n"}),
    "sign-off": case("sign-off ../message", files={"../message": "Change\n\nSigned-off-by: A <a@example.com>\n"}),
    "ingest with a missing file": case("ingest ../stored/results.xml ../absent.xml --exit-code 2 --json"),
    "triage of a killed run": case("triage ../stored/killed.jsonl ../absent.xml --json"),
    "perf with too little history": case("perf ../stored/slow.xml ../absent.xml --platform A10 --json"),
    "accept": case(f"accept {SPEED} throughput --platform H100 --value 400 --reason Checks --json"),
    "plan with overrides": case("plan --base main --gpu-type A10 --extra-stage CPU-Wide-1 --json", "feature"),
    "plan as a matrix": case("plan --after-merge --format matrix"),
    "run with a failed check": case("run --base main --disable-reuse-test --json", files={"waives.txt": _DOUBTFUL}),
    "run with a failed build": case("run --json", files={"build.sh": "exit 1\n"}),
    "run with failures": case("run --stage-list CPU-OnDemand-1 --debug --json"),
    "run with an unproven test": case("run --base main --stage-list CPU-Generic-* --json", "frees", _SKIPS_ITSELF),
    "report": case("report --json"),
    "prune": case("prune --days 0 --apply --json"),
}

# The same, and every value that is not prose.
READINGS = {
    "list of the project": case("list --json"),
    "list with every field": case("list --json -S ../stored/waives.txt"),
    "list with quotes and arguments": case("list --json -S ../stored/other-waives.txt"),
    "why a test is waived": case(f"why {POOL} --json"),
    "why of a whole file": case("why tests/test_cache.py --json"),
    "why of a test that passed and failed": case(f"why {ADDS} --platform H100 --json"),
    "unwaive comments on a bug under the same key": case(f"unwaive {MENDED} --json"),
    "sweep counts the stored trials": case("sweep --seed 1 --json"),
    "triage of stored XML, with a relapse": case("triage --run {xml} --json"),
    "triage of a stored journal": case("triage --run {journal} --json"),
    "triage files bugs under the same keys": case(
        "triage ../stored/results.xml --stage H100-1 --file-bugs --apply --json"
    ),
    "triage knows a relapse by its stored way of failing": case("triage --run {xml} --json", files={"waives.txt": ""}),
    "ingest knows the XML": case("ingest ../stored/results.xml --stage H100-1 --json"),
    "ingest knows the journal": case("ingest ../stored/run.jsonl --json"),
    "perf against an accepted level": case("perf ../stored/slow.xml --platform H100 --json"),
    "perf against a pinned level": case("perf --run {journal} --json"),
    "metrics": case("metrics --json"),
    "stages": case("stages --json"),
    "plan shards by the stored durations": case("plan --json"),
    "plan of a change that frees a test": case("plan --base main --json", "frees"),
    "run follows a saved plan": case(
        "run --plan ../stored/plan.json --stage CPU-Generic-2 --disable-reuse-test --json"
    ),
    "run follows a saved plan that frees a test": case(
        "run --plan ../stored/plan-that-frees.json --disable-reuse-test --json", "frees"
    ),
}

# The same again. The keys for reuse hold the version of Python.
REUSE = {
    "run reuses the build and the stages": case("run --add-multi-gpu-test --json"),
    "run reuses a stage that ran only freed tests": case("run --base main --json", "frees"),
    "run reuses tests that other shards ran": case("run --plan ../stored/plan.json --stage CPU-Generic-2 --json"),
}

BOT_FLAGS = [
    '--stage-list "CPU-Wide-1, *Docs"',
    '--stage-list ""',
    "--extra-stage CPU-OnDemand-1 --extra-stage=CPU-Wide-1",
    "--gpu-type A10",
    "--test-backend cpp",
    "--post-merge",
    "--add-multi-gpu-test",
    "--only-multi-gpu-test",
    "--post-merge --disable-multi-gpu-test",
    "--skip-test",
    "--disable-cbts --disable-reuse-test --disable-fail-fast --detailed-log --high-priority",
    "--stage-list CPU-PyTorch-1 --debug",
    "--reuse-test",
    "--reuse-test 1",
]

_JOURNAL = "--reprieve-journal=../new.jsonl"
PYTEST_RUNS = {
    "long flags": "--waives-file=../stored/waives.txt --test-list=../stored/list.txt --test-prefix=H100-1",
    "short flags": "-S../stored/waives.txt -F../stored/list.txt -P H100-1",
    "--reprieve-platform and a journal": f"--reprieve-platform H100 {_JOURNAL}",
    "--no-waives": f"--no-waives {POOL} {MENDED}",
    "--reprieve-trial": f"--reprieve-trial=../stored/list.txt {_JOURNAL} tests/test_cache.py tests/test_core.py",
}

PYTHON_CALLS = [
    *(f"read_waivers {name}" for name in ("waives.txt", "other-waives.txt", "unreadable-waives.txt", "absent.txt")),
    *(f"read_journal {name}.jsonl" for name in ("run", "killed", "trial", "process-0002", "absent")),
    "read_journal results.xml",
]

BOT_JOBS = ["inspect", "review", "run", "post-merge", "sweep"]


def routes(xml, journal, pipelines):
    """The arguments are the numbers of two runs, and of all pipelines."""
    api = [
        *("overview", "waivers", "waivers?limit=1&offset=1&sort=test&order=desc", "tests?q=cache"),
        *(f"test?id={test}" for test in (SPEED, RELEASED, POOL)),
        f"results?test={ADDS}",
        *("runs?limit=8", f"runs/{xml}", f"runs/{journal}", "runs/999", "runs?limit=0", "pipelines"),
        *(f"pipelines/{number}" for number in sorted(pipelines)),
        "pipelines/1/log?stage=CPU-PyTorch-1",
    ]
    pages = [
        "",
        "waivers",
        "waivers.csv",
        "tests",
        f"test?id={POOL}",
        "runs",
        f"runs/{xml}",
        "pipelines",
        "pipelines/1",
        "pipelines/1/log?stage=CPU-PyTorch-1",
    ]
    return [
        *(f"GET /api/v1/{path}" for path in api),
        *(f"GET /{path}" for path in (*pages, "healthz")),
        "POST /webhook",
        f"POST /api/v1/reports?run={journal} run.jsonl",  # it is in that run already, so nothing changes
    ]
