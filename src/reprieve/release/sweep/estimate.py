"""`sweep --estimate`: what proving the lines would cost, before any of it is spent."""

from functools import reduce
from typing import NamedTuple

from reprieve.config.values import Budget
from reprieve.evidence.release import ReleaseRule
from reprieve.project import Project
from reprieve.release.ledger import Ledger
from reprieve.release.rehearsal import Rehearsal
from reprieve.release.sweep import Sweep, SweepRequest, begin, find_tests, rehearsal_cost
from reprieve.release.sweep.budget import expected_seconds
from reprieve.release.sweep.lines import SweptLine
from reprieve.release.trials.meter import Meter
from reprieve.release.trials.site import TrialSite
from reprieve.release.trials.work import Companies


class Cost(NamedTuple):
    """Runs of tests and their own time, without that of starting pytest."""

    runs: int = 0
    hours: float = 0
    gpu_hours: float = 0
    untimed_runs: int = 0  # of tests that the history has no duration for

    def plus(self, other: "Cost") -> "Cost":
        return Cost._make(own + more for own, more in zip(self, other, strict=True))


class CostEstimate(NamedTuple):
    """If every test passes."""

    sweep: Sweep
    lines: list[tuple[SweptLine, Cost]]
    rehearsal: Cost

    @property
    def total(self) -> Cost:
        return reduce(Cost.plus, (cost for _, cost in self.lines), self.rehearsal)


def estimate(project: Project, site: TrialSite, rule: ReleaseRule, request: SweepRequest) -> CostEstimate:
    """It collects the tests, and neither builds nor runs any."""
    site.only_collects = True
    result, whole = begin(project, site, rule, request.bug), Cost()
    with site.trials(build=False) as runner:
        records = find_tests(result, site, runner)
        if request.options.rehearse:
            meters = [Meter(Budget(0, is_gpu_time)) for is_gpu_time in (False, True)]
            rehearsal = Rehearsal(site, runner, result.ledger, request.options, meters[0])
            hours, gpu_hours = (rehearsal_cost(result, rehearsal, records, meter) / 3600 for meter in meters)
            whole = Cost(len(records), hours, gpu_hours)
    companies = Companies(result.ledger)
    lines = [(waiver, _cost_of(waiver, result.ledger, companies)) for waiver in result.waivers if waiver.tests]
    return CostEstimate(result, lines, whole)


def _cost_of(waiver: SweptLine, ledger: Ledger, companies: Companies) -> Cost:
    total = Cost()
    for test in waiver.tests:
        standing = ledger.standing(test, waiver.line)
        each = expected_seconds(standing)
        for proof in standing.proofs:
            runs = max(proof.runs_left, 1)
            hours = runs * each / 3600
            if proof.lacks_company and proof.company and proof.company.report:
                hours += companies.seconds_before(test, proof.company) / 3600
            total = total.plus(Cost(runs, hours, hours * proof.setup.start.gpus, 0 if each else runs))
    return total
