"""Every verdict, held to plain pytest's: never greener, apart from what is rightly forgiven, and never redder."""

import json
import os
import re
import tempfile

import pytest

from tests.differential.suites import make_suite

USUAL_SEEDS = [0, 1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 8))]
SEEDS = range(int(os.environ["REPRIEVE_SUITES"])) if "REPRIEVE_SUITES" in os.environ else USUAL_SEEDS


@pytest.fixture
def fresh_flakes(box, monkeypatch):
    """After each call, a flaky test fails once more."""
    return lambda: monkeypatch.setenv("STATE", tempfile.mkdtemp(dir=box.folder.parent))


@pytest.mark.parametrize("seed", SEEDS)
def test_no_verdict_differs_from_plain_pytest(box, monkeypatch, fresh_flakes, seed):
    suite = make_suite(seed)
    for name, text in suite.files.items():
        box.write(name, text)
    box.commit()

    def plain_pytest(left_out=(), **variables):
        fresh_flakes()
        healed = json.dumps(suite.healed | dict.fromkeys(left_out, "skip"))
        return box.run(box.python, "-m", "pytest", "--tb=no", "-rxfE", HEALED=healed, **variables)

    def check(what, run, green):
        assert run.code == (0 if green else 1), f"{what}\n{run.out}{run.err}\n{suite}"

    def check_a_pipeline(what, green, forgiven=()):
        fresh_flakes()
        run = box.reprieve("run")
        # Reprieve's own retry may heal a flaky test, and a failure that was forgiven may be reused. Nothing else may.
        if not green and run.code == 0 and (suite.is_retried or forgiven):
            green = plain_pytest(forgiven, RETRIED="1").code == 0
        check(what, run, green)

    first = plain_pytest()
    plain = first.code == 0
    fresh_flakes()
    own = box.pytest("--reprieve-journal=../run.jsonl")
    assert (own.code == 0) == plain, f"the plugin\n{own.out}\n{suite}"
    check("the journal", box.reprieve("triage", "../run.jsonl"), plain)
    if own.outcomes is not None:
        check("the XML", box.reprieve("triage", "../report.xml", f"--exit-code={own.code}"), plain)

    with monkeypatch.context() as patch:
        patch.setenv("PYTEST_ADDOPTS", f"{os.environ['PYTEST_ADDOPTS']} {suite.first_options}")
        first = plain_pytest() if suite.first_options else first
        check_a_pipeline("the first run", first.code == 0)
    monkeypatch.setenv("LATER", "1")
    monkeypatch.setenv("RETRIED", "1")  # a flaky test's earlier pass may be reused
    check_a_pipeline("the second run", plain_pytest().code == 0, _forgiven_in(first))


def _forgiven_in(run):
    """The tests that a waiver forgave, and that failed in no other way."""
    healed = re.findall(r"(?m)^XFAIL .*::(\w+) - .*healed", run.out)
    return set(healed) - set(re.findall(r"(?m)^(?:SUB)?(?:FAILED|ERROR).*::(\w+)", run.out))
