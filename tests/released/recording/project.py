"""The small project that a release is recorded on, and the files that people write themselves."""

POOL, MENDED, PARTLY, RELEASED, NO_HARDWARE = (
    f"tests/test_cache.py::test_{name}" for name in ("pool", "mended", "partly", "released", "no_hardware")
)
ADDS, SPEED = "tests/test_core.py::test_adds", "tests/test_core.py::test_speed"

WAIVERS = f"""\
full:H100/tests/test_core.py::test_sizes[large] SKIP (https://bugs.example/5) # since=2025-01-01
tests/test_cache.py::test_gone SKIP (BUG-6) # since=2025-01-01
{MENDED} SKIP (BUG-2) # since=2025-01-01 until=2999-01-01
{NO_HARDWARE} SKIP (no such hardware) # since=2025-01-01 permanent=true
{PARTLY} SKIP (BUG-4) # since=2025-01-01
{POOL} XFAIL (BUG-1) # owner=ana since=2025-01-01 until=2025-02-01 match="pool exhausted"
{RELEASED} SKIP (BUG-3) # since=2025-01-01 match="stale entry"
"""

FILES = {
    ".gitignore": "build/\n.reprieve/\n",
    "CODEOWNERS": "tests/ @ana\n",
    "pytest.ini": "[pytest]\n",
    "waives.txt": WAIVERS,
    "reprieve.toml": """
        pytest-args = ["--tb=short"]
        release = {max-rate = 0.8, confidence = 0.6}
        retry.times = 1
        review.title = "trtllm"
        bot = {sweep-every = "876000h", high-priority = ["tester"]}  # no second sweep for a hundred years

        [builds.wheel]
        command = "sh build.sh"
        outputs = ["build/*.whl"]
        timeout = "10m"

        [tracker]
        command = ["sh", "tracker.sh", "state"]
        file-command = ["sh", "tracker.sh", "file"]
        comment-command = ["sh", "tracker.sh", "comment"]
    """,
    # Its output has a fixed time, so it can be put back untouched.
    "build.sh": """
        while [ -e "${HOLD:-}" ]; do sleep 0.1; done
        mkdir -p build && echo wheel > build/project.whl && touch -t 202501010000 build/project.whl
    """,
    "tracker.sh": """
        case "$1 $2" in
            "state BUG-1") echo '{"state": "closed", "duplicate_of": "BUG-7"}' ;;
            "state BUG-7") echo '{"state": "closed"}' ;;
            state*) echo '{"state": "open"}' ;;
            *) echo "$1 $2 $(grep -o '"key": "[^"]*"')" >> ../tracker.log; echo '{"reference": "BUG-9", "new": true}' ;;
        esac
    """,
    "test-db/l0_cache.yml": """
        l0_cache:
        - condition: {terms: {stage: pre_merge}}
          tests:
          - tests/test_cache.py
    """,
    "maintenance_stages.txt": "Reason: a broken fan\nA10-CPP-1\n",
    "stages.yml": """
        stages:
          CPU-PyTorch-1:
            tests:
            - tests/test_core.py::test_adds TIMEOUT (5)
            - tests/test_core.py::test_speed ISOLATION
            - tests/test_core.py -k "sizes" -m "not slow" --deselect tests/test_core.py::test_sizes[large]
            timeout: 10m
            env: {MODE: fast}
            facts: {colour: red}
            pytest-args: [-q]
            launcher: [env]
          CPU-Generic: {list: l0_cache, shards: 2, split: tests}
          CPU-Build_Docs: {command: "true"}
          A10-CPP-1: {command: "true", pool: a10, cpu: x86_64}
          CPU-Wide-1: {command: "true", multi-gpu: true}
          CPU-Post-Merge-1: {command: "true"}
          CPU-OnDemand-1: {tests: [tests/test_unsteady.py]}
    """,
    "tests/test_core.py": """
        import pytest

        def test_adds():
            assert 1 + 1 == 2

        def test_speed(record_metric):
            record_metric("throughput", 800, unit="tok/s")
            record_metric("latency", 12.5, unit="ms", better="lower", gate=False)

        @pytest.mark.parametrize("size", ["small", "large"])
        def test_sizes(size): pass
    """,
    "tests/test_cache.py": """
        def test_pool():
            raise RuntimeError("pool exhausted")

        def test_mended(): pass
        def test_partly(): pass
        def test_released(): pass
        def test_no_hardware(): pass
    """,
    "tests/test_unsteady.py": """
        import os, pathlib, pytest

        def test_steady(): pass

        def test_flaky():
            mark = pathlib.Path(os.environ.get("REPRIEVE_WORKSPACE", ".."), "has-failed")
            if not mark.exists():
                mark.touch()
                raise ConnectionResetError("the peer went away")

        def test_broken():
            assert 1 + 1 == 3

        def test_slow(record_metric):
            record_metric("throughput", 100, unit="tok/s")
    """,
    "tests/test_optional.py": "import pytest\npytest.importorskip('absent_module')\n",
    "tests/test_generated.py": "globals().update({f'test_{name}': lambda: None for name in dir(int)[:1]})\n",
}

_OTHER_WAIVERS = r"""
"tests/my dir/test_a.py::test_x" SKIP ("line one\nline two")
tests/a tests/b -k "tiny" -m "not slow" --ignore tests/a/old --ignore-glob "*_gpu.py" XFAIL (#12) # a free comment
tests/test_a.py::test_long TIMEOUT (45) ISOLATION SKIP (NVBUG-7) and some words
"""

BY_HAND = {
    "other-waives.txt": _OTHER_WAIVERS,
    "unreadable-waives.txt": f"{POOL} SKIP (BUG-1)\n{MENDED} SKIP (BUG-2) # until=someday\n",
    "list.txt": f"{POOL}\n{MENDED}\ntests/test_core.py::test_sizes\n",
    "every-key.toml": r"""
        waivers = "waives.txt"
        root = ["tests", "."]
        matching = "tree"
        pytest-args = ["-q"]
        test-db = "test-db"
        test-lists = ["lists/*.txt"]
        stages = ["stages.yml"]
        maintenance = "maintenance_stages.txt"
        database = "sqlite:///.reprieve/history.db"
        main-branch = ["main", "release"]
        platforms = {hopper = ["H100", "sm90..sm103"], A10 = []}
        bugs = {'https://bugs\.example/(\d+)' = 'BUG-\1'}
        verify.timeout = "90s"
        release = {max-rate = 0.05, confidence = 0.95}
        sweep.budget = "1.5h"
        builds.wheel = {command = "make", outputs = ["build/*.whl"], pool = "big", timeout = "30m"}
        runner = {kind = "slurm", jobs = 4, test-timeout = "1h", stage-timeout = "4h"}
        forge = {kind = "gitea", url = "https://git.example.com", repository = "a/b", author = "A <a@example.com>"}

        [check.severity]
        unreadable-line = "error"
        unreadable-file = "warning"
        unreadable-source = "off"
        trtllm-grammar = "off"
        ignored-text = "off"
        duplicate = "off"
        repeated-entry = "off"
        shadowed = "off"
        conflicting = "off"
        missing-file = "off"
        missing-class = "off"
        missing-function = "off"
        missing-parameter = "off"
        truncated-id = "off"
        matches-nothing = "off"
        leftover-marker = "off"
        unlisted = "off"
        misspelt-platform = "off"
        no-bug = "off"
        overdue = "off"
        out-of-order = "off"

        [review]
        title = '\[.*\] .+'
        sections = ["Description"]
        checkboxes = true
        sign-off = true
        label-words = {api-breaking = "BREAKING"}

        [triage]
        action = "XFAIL"
        max-waivers = 20
        never-waive = ["tests/smoke"]
        kinds.licence = {pattern = "licen[sc]e server", poisons = true, waive = false}

        [perf]
        rule = "noise"
        min-change = 0.05
        min-changes = {"*_ttft" = 0.1}
        min-history = 3
        remeasure = 2
        baselines = "baselines.yml"

        [paths]
        multi-gpu = ["distributed/"]
        docs = ["docs/", "*.md"]
        tags.DeepSeek = ["src/deepseek"]
        backends.pytorch = ["src/torch/"]

        [retry]
        times = 1
        kinds = ["crash"]
        max-duration = "5m"
        max-failures = 10
        stages."*Perf*" = {times = 0, kinds = ["timeout"], max-duration = "1m", max-failures = 1}

        [slurm]
        args = ["--account=ci"]
        high-priority = ["--partition=urgent"]
        max-wait = "24h"
        pools.big = {gpu-type = "h100", constraint = "dgx", args = ["--exclusive"]}

        [serve]
        url = "https://reprieve.example.com"
        public = true
        work = "work"
        refresh = "2m"
        pipelines = 2
        commands-per-minute = 10

        [bot]
        allow = ["ana", "team/testers"]
        high-priority = ["ana"]
        approvers = ["ana"]
        write-access = false
        skip-unwaived = false
        post-merge = false
        auto-waive = true
        unrun = "block"
        sweep-every = "24h"
        sweep-platforms = ["H100"]

        [tracker]
        kind = "command"
        url = "https://git.example.com"
        repository = "a/b"
        comment = false
        command = ["./bug-state"]
        file-command = ["./bug-file"]
        comment-command = ["./bug-comment"]
    """,
    "other-values.toml": """
        [tool.reprieve]
        root = "."
        matching = "trtllm"
        pytest-args = "-q --tb=short"
        main-branch = "main"
        verify.timeout = 90
        triage.action = "SKIP"
        perf.rule = "trtllm"
        runner.kind = "local"
        bot.unrun = "warn"
        forge.kind = "github"
        tracker.kind = "github"
    """,
}
