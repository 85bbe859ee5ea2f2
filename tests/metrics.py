"""Reports with metrics, and a history of them."""

from itertools import count
from xml.sax.saxutils import quoteattr

from reprieve.config.database import location
from reprieve.history.database import open_database
from reprieve.history.storing import Origin
from reprieve.ingest import DirectIntake
from reprieve.project import Project
from tests.reports import report

TEST = "t/test_a.py::test_speed"
_commits = count(1)


def measured(box, unit="tok/s", better="higher", name="r.xml", extra=None, classname="t.test_a", **values):
    properties = dict(extra or {})
    for metric, value in values.items():
        properties |= {f"metric.{metric}": value, f"metric.{metric}.unit": unit, f"metric.{metric}.better": better}
    inner = "".join(f"<property name={quoteattr(key)} value={quoteattr(str(one))}/>" for key, one in properties.items())
    case = f'<testcase classname="{classname}" name="test_speed"><properties>{inner}</properties></testcase>'
    return box.write(f"../{name}", report(case))


def store(box, *speeds, branch="main", stage=None, time=None, **options):
    """As `ingest` would, each at a commit of its own, but all on one connection. Returns their commits."""
    commits, project = [f"c{next(_commits)}" for _ in speeds], Project.find()
    with open_database(location(project.config)) as database:
        for commit, speed in zip(commits, speeds, strict=True):
            values = {} if speed is None else {"speed": speed}
            origin = Origin(commit, branch, stage=stage, time=time and time.timestamp())
            DirectIntake(project, database, origin, database).add(measured(box, **options, **values))
    return commits
