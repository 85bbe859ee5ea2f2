"""What the bot's queue holds."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class Verb(StrEnum):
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


class Phase(StrEnum):
    NEW = "new"
    QUEUED = "queued"
    RUNNING = "running"
    ENDED = "ended"
    ABORTED = "aborted"
    REFUSED = "refused"
    FLOODED = "flooded"


ACTIVE = (Phase.QUEUED, Phase.RUNNING)


@dataclass
class BotRequest:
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
    detail: dict[str, Any] = field(default_factory=dict)
    version: int = 1
    published: int = 0
    id: int = 0


@dataclass
class Lane:
    name: str
    wanted: int
    failures: int
    memory: dict[str, Any]
