"""`reprieve perf`: judge reports against the history."""

from dataclasses import dataclass, field

from reprieve.errors import ReprieveError
from reprieve.history.queries import StoredReport
from reprieve.ingest.choosing import ReportChoice, open_reports
from reprieve.perf.findings import MetricFinding, failure_of
from reprieve.perf.judge import MetricGate
from reprieve.project import Project
from reprieve.triage.proposals import ListCover
from reprieve.waivers.document import load_waivers


@dataclass
class Judgement:
    errors: list[ReprieveError]
    incomplete: list[StoredReport]
    findings: list[tuple[MetricFinding, str | None]] = field(default_factory=list)  # each with why it is only a warning


def judge_reports(project: Project, choice: ReportChoice, *, only_new: bool) -> Judgement:
    cover = ListCover(project, load_waivers(project.config, missing_ok=True))
    with open_reports(project, choice) as chosen:
        judge = MetricGate(project, chosen.history)
        result = Judgement(chosen.errors, [report for report in chosen.reports if report.problem])
        for report in chosen.reports:
            for finding in judge.judge_report(chosen.home, report, only_gated=False):
                excuses = {
                    "it is not gated": not finding.metric.gate,
                    "it is waived": finding.fails and cover.covers(finding.test, report, failure_of([finding])),
                    "its stage is functional-only": project.is_functional_only(report.stage),
                    "the main branch has it too": only_new and finding.is_on_main,
                }
                result.findings.append((finding, next((why for why, holds in excuses.items() if holds), None)))
    return result
