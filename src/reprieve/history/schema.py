"""The tables. They are an interface: every change needs a migration in `migrations/versions`."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    Text,
    false,
)

from reprieve.results.outcomes import Outcome

REVISION = "0008"
VERSION_TABLE = "reprieve_version"

# Stored codes. The first four are also how a test ended, with its attempts taken together.
PASSED, FAILED, SKIPPED, FLAKY, EXPECTED, CRASHED = range(6)
CODES = {
    Outcome.PASSED: PASSED,
    Outcome.XPASSED: PASSED,
    Outcome.FAILED: FAILED,
    Outcome.ERROR: FAILED,
    Outcome.CRASHED: CRASHED,
    Outcome.SKIPPED: SKIPPED,
    Outcome.XFAILED: EXPECTED,
}
COUNTS = ("passed", "failed", "skipped", "flaky")

metadata = MetaData()

# One for each report file, or each trial of `verify`.
reports = Table(
    "reports",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("identity", Text, nullable=False, unique=True),
    Column("source", Text, nullable=False),  # the file's name
    Column("is_trial", Boolean, nullable=False),
    Column("time", Double, nullable=False),  # Unix seconds
    Column("commit_sha", Text, index=True),
    Column("is_dirty", Boolean, nullable=False),  # the work tree differed from that commit
    Column("code", Text),  # a fingerprint of the work tree, where that was at hand
    Column("branch", Text),
    Column("stage", Text),
    Column("platform", Text, nullable=False),  # what evidence is counted under; empty if unknown
    Column("platforms", Text, nullable=False),  # all the machine's names, with spaces between
    Column("host", Text),
    Column("hash_seed", BigInteger),
    Column("problem", Text),  # why the report is incomplete
    Column("is_pruned", Boolean, nullable=False),
    *(Column(name, Integer, nullable=False) for name in COUNTS),
    Column("only_measures", Boolean, nullable=False, server_default=false()),  # so its passes are no evidence
    # The rest of its `Conditions`. Null is unknown.
    Column("python", Text),
    Column("launch", Text),  # JSON
    Column("build", Text),
    Column("untracked", Text),  # JSON
    Column("has_company", Boolean, nullable=False, server_default=false()),  # a trial that replayed a failure's order
    Column("environment", BigInteger),
    Column("is_synced", Boolean, nullable=False, server_default=false()),  # `sync` brought it, with only some results
    # JSON: a synced report's launch as it was told, which is only ever compared. `launch` has the part that may be run.
    Column("told_launch", Text),
)

environments = Table(
    "environments",
    metadata,
    Column("digest", BigInteger, primary_key=True, autoincrement=False),  # of the content
    Column("versions", Text, nullable=False),  # JSON: by package, with Python's among them
)

# A run is the reports that one command was given. A report that is given again is in several, and stored once.
runs = Table(
    "runs",
    metadata,
    Column("run", Integer, primary_key=True, autoincrement=False),
    Column("report", Integer, primary_key=True, autoincrement=False, index=True),
)

tests = Table(
    "tests",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False),
    Column("is_node_id", Boolean, nullable=False),  # only these can be waived
    # Writers take turns, so names stay unique. PostgreSQL's unique indexes refuse long ids; its hash ones do not.
    Index("ix_tests_name", "name", postgresql_using="hash"),
)

# How each test ended in each report. Keyed by test first, so one test's record costs the same in any size of history.
results = Table(
    "results",
    metadata,
    Column("test", Integer, primary_key=True, autoincrement=False),
    Column("report", Integer, primary_key=True, autoincrement=False),
    Column("outcome", SmallInteger, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("seconds", Double),
    Column("failure", BigInteger),  # of the first attempt that had one
    Column("is_collateral", Boolean, nullable=False),  # it says nothing about the test
    Column("xfail", SmallInteger),  # PASSED or FAILED, if it is known to have run as an expected failure
    # Of its first attempt. Together they tell what ran before it.
    Column("position", Integer),  # in the order of the run
    Column("process", Integer),  # the position of its process's first attempt
    sqlite_with_rowid=False,
)

# The attempts that ended in an error, expected or not. A clean one is told in full by its result.
attempts = Table(
    "attempts",
    metadata,
    Column("report", Integer, primary_key=True, autoincrement=False),
    Column("position", Integer, primary_key=True, autoincrement=False),  # in the order of the run
    Column("test", Integer, nullable=False),
    Column("outcome", SmallInteger, nullable=False),
    Column("failure", BigInteger, nullable=False),
    Column("culprit", Integer),  # the position of the attempt that poisoned the process
    sqlite_with_rowid=False,
)

failures = Table(
    "failures",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("digest", BigInteger, nullable=False, unique=True),  # of the content; other tables refer to this
    Column("type", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("phase", Text, nullable=False),
    Column("timed_out", Boolean, nullable=False),
    Column("output", Text, nullable=False, server_default=""),
    Column("shared_by", Text, nullable=False, server_default=""),
)

metrics = Table(
    "metrics",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("test", Text, nullable=False),
    Column("name", Text, nullable=False),
    Index("ix_metrics_test", "test", postgresql_using="hash"),
)

# These are never pruned: baselines are worked out from them.
measurements = Table(
    "measurements",
    metadata,
    Column("metric", Integer, primary_key=True, autoincrement=False),
    Column("report", Integer, primary_key=True, autoincrement=False, index=True),
    Column("value", Double),
    Column("unit", Text, nullable=False),
    Column("better", Text, nullable=False),
    Column("gate", Boolean, nullable=False),
    Column("problem", Text),  # why there is no value
    sqlite_with_rowid=False,
)

# What is left of pruned results.
totals = Table(
    "totals",
    metadata,
    Column("test", Integer, primary_key=True, autoincrement=False),
    Column("platform", Text, primary_key=True),
    Column("outcome", SmallInteger, primary_key=True, autoincrement=False),
    Column("count", BigInteger, nullable=False),
)

# Tests that were taken off the list. A release ends that evidence, and begins the test's probation.
releases = Table(
    "releases",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("test", Text, nullable=False),
    Column("platform", Text, nullable=False),
    Column("time", Double, nullable=False),
    Column("commit_sha", Text),
    Column("route", Text, nullable=False),  # `parole` is no release: it only says when that began
    Column("line", Text, nullable=False),  # the waiver, as it stood
    Column("ways", Text, nullable=False),  # how the test used to fail, one way on each line
    Index("ix_releases_test", "test", postgresql_using="hash"),
)

# What replaying a test's failure has shown.
reproductions = Table(
    "reproductions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("test", Text, nullable=False),
    Column("platform", Text, nullable=False),
    Column("time", Double, nullable=False),
    Column("commit_sha", Text),
    Column("kind", Text, nullable=False),
    Column("tests", Text, nullable=False),  # JSON: those that fail, in the order in which they run
    Column("needs", Text, nullable=False),  # JSON: those after which it passes
    Column("launch", Text, nullable=False),  # JSON
    Column("hash_seed", BigInteger, nullable=False),
    Index("ix_reproductions_test", "test", postgresql_using="hash"),
)

# What a sweep found on its leg.
sweeps = Table(
    "sweeps",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("time", Double, nullable=False),
    Column("code", Text, nullable=False, index=True),
    Column("platform", Text, nullable=False),
    Column("platforms", Text, nullable=False),
    Column("environment", BigInteger, nullable=False),
    Column("findings", Text, nullable=False),  # JSON
)

# One for each `reprieve run`.
pipelines = Table(
    "pipelines",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("time", Double, nullable=False),
    Column("commit_sha", Text),
    Column("branch", Text),
    Column("tree", Text, index=True),  # a fingerprint of what was tested; null if that is not known
    Column("flags", Text, nullable=False),
    Column("last_report", Integer, nullable=False),  # the newest whose durations shaped its shards
    Column("run", Integer, index=True),  # that holds its reports
    Column("verdict", Text),  # null until it ends
    Column("is_complete", Boolean, nullable=False),  # with earlier ones on its tree, it is a full pass
    Column("detail", Text),  # JSON, for its page
    Column("is_dirty", Boolean, nullable=False, server_default=false()),
    Column("last_run", Integer),  # the newest when it began
)

stage_runs = Table(
    "stage_runs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("pipeline", Integer, nullable=False, index=True),
    Column("name", Text, nullable=False),
    Column("family_key", Text, nullable=False),  # a digest of its definition
    Column("key", Text, nullable=False),  # of that, its tests and the waivers in effect
    Column("state", Text, nullable=False),
    Column("outcomes", LargeBinary, nullable=False),  # zlib of JSON: {test: [outcome, protection, pipeline]}
    Column("detail", Text),  # JSON, for the pipeline's page
)

# The bot's work is in lanes: one for each pull request, main branch and scheduled sweep.
# One worker has a lane at a time.
lanes = Table(
    "lanes",
    metadata,
    Column("name", Text, primary_key=True),
    Column("wanted", Integer, nullable=False),  # it is due while this is above `done`
    Column("done", Integer, nullable=False),
    Column("failures", Integer, nullable=False),  # in a row
    Column("not_before", Double, nullable=False),
    Column("worker", Text),
    Column("lease", Double),  # when that worker counts as gone
    Column("memory", Text, nullable=False),  # JSON: what the bot last saw and said
)

# A pull request's head was this commit at this time, by the forge's clock.
heads = Table(
    "heads",
    metadata,
    Column("lane", Text, primary_key=True),
    Column("commit_sha", Text, primary_key=True),
    Column("time", Double, primary_key=True),
)

# Each command, with who sent it and what came of it; and the jobs that the bot starts itself.
requests = Table(
    "requests",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("key", Text, nullable=False, unique=True),  # the same however often it is delivered
    Column("lane", Text, nullable=False, index=True),
    Column("verb", Text, nullable=False),
    Column("phase", Text, nullable=False, index=True),
    Column("time", Double, nullable=False, index=True),
    Column("comment", BigInteger),
    Column("author", Text),
    Column("text", Text, nullable=False),
    Column("commit_sha", Text),
    Column("base", Text),  # the target branch
    Column("is_urgent", Boolean, nullable=False),
    Column("pipeline", Integer),
    Column("tries", Integer, nullable=False),
    Column("worker", Text, index=True),
    Column("lease", Double),
    Column("detail", Text, nullable=False),  # JSON
    Column("version", Integer, nullable=False),  # the forge is behind while this is above `published`
    Column("published", Integer, nullable=False),
)
