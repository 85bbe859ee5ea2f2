"""GitHub and Gitea, behind one protocol."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, Protocol

StatusState = Literal["pending", "success", "failure", "error"]


class Pull(NamedTuple):
    """A pull request, as the forge has it now."""

    number: int
    is_open: bool
    author: str
    title: str
    body: str
    head: str  # the commit
    branch: str
    is_from_fork: bool
    base: str  # the target branch
    labels: tuple[str, ...]
    updated: float  # by the forge's clock, like every time here
    url: str


class Comment(NamedTuple):
    """A comment on a pull request."""

    id: int
    author: str
    body: str
    created: float
    is_edited: bool


class ReviewVerdict(NamedTuple):
    """A reviewer's standing word on a pull request."""

    id: int
    reviewer: str
    approves: bool


class CommitStatus(NamedTuple):
    """The mark beside a commit, which branch protection can require."""

    context: str
    state: StatusState
    description: str
    url: str | None = None


class Forge(Protocol):
    """One repository. Every method may raise Unreachable or Refused, and none sends a change twice."""

    repository: str  # its present name
    number: int | None  # which outlasts a change of name; known after `locate`

    @property
    def git_url(self) -> str: ...

    def locate(self) -> None:
        """Ask for the repository's number, and for its name, which may have changed."""

    def git_variables(self) -> dict[str, str]:
        """The environment in which git can fetch from `git_url`, and push there."""

    def own_login(self) -> str: ...

    def pull(self, number: int) -> Pull: ...

    def open_pulls(self) -> Iterator[Pull]: ...

    def create_pull(self, branch: str, base: str, title: str, body: str) -> Pull: ...

    def edit_pull(self, number: int, title: str, body: str, *, is_open: bool = True) -> None: ...

    def comments(self, number: int) -> list[Comment]: ...

    def add_comment(self, number: int, body: str) -> None: ...

    def edit_comment(self, comment: int, body: str) -> None: ...

    def set_status(self, commit: str, status: CommitStatus) -> None: ...

    def status_of(self, commit: str, context: str) -> str | None:
        """The state that somebody has given it last."""

    def can_write(self, login: str) -> bool: ...

    def is_in_team(self, team: str, login: str) -> bool:
        """`team` is ORGANISATION/NAME."""

    def verdicts(self, number: int) -> list[ReviewVerdict]: ...

    def who_labelled(self, number: int, label: str) -> str | None:
        """Who added the label last."""

    def add_label(self, number: int, label: str) -> None: ...

    def remove_label(self, number: int, label: str) -> None: ...

    def close(self) -> None: ...
