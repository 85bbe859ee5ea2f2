"""What the server and a job agree on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from reprieve.history.requests import JobInput, Verb

ON_A_MAIN_BRANCH = (Verb.POST_MERGE, Verb.SWEEP, Verb.WAIVE)
ONLY_READING = (Verb.INSPECT, Verb.REVIEW)
PROGRESS_FILE, RESULT_FILE = "progress.json", "result.json"  # each holds a JobReport, in the job's folder of logs


@dataclass(frozen=True)
class JobOrder:
    """All that a job is told, as one line of JSON. An older server may have sent it."""

    kind: str  # a Verb
    lane: str
    commit: str
    base: str
    tip: str  # of the target branch, whose settings hold
    pipeline: int | None
    tries: int
    detail: JobInput
    logs: str
    work: str
    prefix: str
    database: str
    forge: Sequence[Any]  # the fields of ForgeSettings
    secrets: dict[str, str]
    server: "ServerFacts | None" = None


class ServerFacts(TypedDict):
    """Of the server's own settings. Each table is given as its fields."""

    folder: str
    private: list[str]
    mains: list[str]
    serve: Sequence[Any]
    isolation: tuple[str, Sequence[Any], Sequence[Any]] | None  # the runner's kind, `[workers]` and `[sandbox]`
