"""What the bot's queue holds."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypedDict


class Verb(StrEnum):
    """What a request asks for."""

    # A comment, before and after it is read.
    COMMENT = "comment"
    RUN = "run"
    KILL = "kill"
    SKIP = "skip"
    REUSE = "reuse-pipeline"
    # The bot's own.
    REVIEW = "review"
    POST_MERGE = "post-merge"
    SWEEP = "sweep"
    MERGE_GROUP = "merge-group"
    WAIVE = "waive"  # another try at a post-merge pipeline's pull requests
    INSPECT = "inspect"  # a job that a command waits for; it is never queued


class Phase(StrEnum):
    """How far a request has got."""

    NEW = "new"
    QUEUED = "queued"
    RUNNING = "running"
    ENDED = "ended"
    ABORTED = "aborted"
    REFUSED = "refused"
    FLOODED = "flooded"


ACTIVE = (Phase.QUEUED, Phase.RUNNING)


class JobInput(TypedDict, total=False):
    """What a job needs to know besides its commit. Each kind of job has its own keys."""

    flags: list[str]  # run, inspect
    many_gpus: bool  # run
    commits: list[str]  # inspect: where a freed test may have passed
    title: str  # review
    body: str
    labels: list[str]
    build_number: int  # post-merge
    platform: str  # sweep
    of_pipeline: int  # waive
    shadow: bool  # it came while the bot was in shadow, so nothing of it is ever published


class JobReport(TypedDict, total=False):
    """What a job says: its `progress` while it runs, and the rest when it ends."""

    progress: list[str]  # a line for each stage that has ended, newest first
    error: str  # plain text
    verdict: str  # a PipelineVerdict
    summary: str  # plain text, for the commit's status
    complete: bool  # with earlier runs of its commit, it has passed all that is needed
    is_full_pass: bool  # it can vouch for a later commit
    cancels_a_pass: bool
    headline: str  # Markdown, like the next two
    next_step: str
    report: str
    untested: list[str]  # freed tests that have not passed
    pull_request: str
    retry_after: float  # the forge was away, or wanted no more requests until then
    # In shadow.
    planned: dict[str, list[str]]  # each stage's entries
    waivers: list[str]  # the lines in effect
    check_errors: list[str]
    freed: list[str]  # the lines that went
    held: list[str]  # the stages that lack an approval
    needed: list[str]  # the stages of a full run
    warnings: list[str]


class RequestDetail(JobInput, JobReport, total=False):
    """A request's JSON column, which grows as the request advances. Its keys are stored, so they never change."""

    partial: bool  # a run whose flags leave stages out
    reply: str  # Markdown, for a command that starts no pipeline
    status: str  # of a skip or a reuse
    aborted: str  # why


class LaneMemory(TypedDict, total=False):
    """A lane's JSON column: what the bot last saw of a pull request, and last said on it."""

    updated: float  # by the forge's clock
    head: str
    since: float  # when `head` became the head
    last_before_head: int  # the id of the last comment that may be older than `head`
    last_comment: int
    review: str  # a digest of all that the last review rested on
    status: list[str | None]  # a commit, and the fields of its CommitStatus
    time: int  # only in the lane that records the bot's first start


@dataclass
class BotRequest:
    """One row of the queue: a person's command, or a job that the bot gave itself."""

    key: str
    lane: str
    verb: str
    phase: str
    time: float
    comment: int | None = None
    author: str | None = None
    text: str = ""
    commit_sha: str | None = None
    base: str | None = None
    is_urgent: bool = False
    pipeline: int | None = None
    tries: int = 0
    detail: RequestDetail = field(default_factory=RequestDetail)
    version: int = 1
    published: int = 0
    id: int = 0


@dataclass
class Lane:
    """A pull request, a main branch or a series of sweeps. One worker at a time brings it up to date."""

    name: str
    wanted: int
    failures: int
    memory: LaneMemory
