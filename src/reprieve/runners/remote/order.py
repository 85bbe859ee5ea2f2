"""What a worker is told, and what it answers. Both go over HTTP as JSON."""

from typing import Annotated

import msgspec

URL_VARIABLE, TOKEN_VARIABLE = "REPRIEVE_JOB_URL", "REPRIEVE_JOB_TOKEN"
WORKER_HEADER = "X-Reprieve-Worker"
PIECE_BYTES, MOST_FILE_BYTES, MOST_FILES = 8 * 1024**2, 50 * 1024**3, 200_000


class GivenFile(msgspec.Struct):
    """A file that the commit lacks, or has otherwise."""

    path: str
    link: str | None = None
    is_executable: bool = False
    sha256: str | None = None  # of a build's output


class WorkOrder(msgspec.Struct):
    """All its paths are the server's. A worker puts folders of its own in the place of `places`."""

    release: str
    name: str
    places: list[str]  # the checkout first
    python: str
    commit: str
    files: list[GivenFile]
    folders: list[str]  # that the job expects to find
    gone: list[str]  # files of the commit that the checkout lacks
    returns: list[str]  # the folders whose new files go back; the first has the log
    makes: list[str]  # globs in `folder`; their files go back as those of one more folder
    command: list[str]
    folder: str
    variables: dict[str, str]
    in_front: dict[str, str]
    resources: dict[str, str | int | None]
    platforms: dict[str, list[str]]
    seconds: float | None
    grace: float
    silence: float


class SentFile(msgspec.Struct):
    """A file that a worker has sent, as it is to be."""

    folder: int
    path: str
    size: Annotated[int, msgspec.Meta(ge=0)]
    sha256: str
    is_executable: bool


class WorkResult(msgspec.Struct):
    """It is taken only once all its files are whole."""

    code: int = 0
    timed_out: bool = False
    seconds: Annotated[float, msgspec.Meta(ge=0)] = 0
    node: Annotated[str, msgspec.Meta(pattern=r"^[\w.-]{0,255}\Z")] = ""
    files: Annotated[list[SentFile], msgspec.Meta(max_length=MOST_FILES)] = []
    refusal: str | None = None  # why this machine is not the one for the job
    trouble: str | None = None  # why it could not be run there
