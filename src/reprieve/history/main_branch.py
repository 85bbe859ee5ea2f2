"""Which results count as the main branch's. Triage, baselines, the release rule and the pages all ask here."""

from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from sqlalchemy import ColumnElement, Table


class Provenance(Protocol):
    """Anything that says which code it ran on."""

    @property
    def branch(self) -> str | None: ...
    @property
    def commit_sha(self) -> str | None: ...
    @property
    def is_dirty(self) -> bool: ...


class MainBranch(NamedTuple):
    """Its results are those of its commits. An uncommitted edit is on no branch, whatever is checked out."""

    names: tuple[str, ...]
    # A project outside git has nothing else for its overview to show. No verdict rests on such results.
    has_unversioned: bool = False

    def has(self, result: Provenance) -> bool:
        if result.branch is None and result.commit_sha is None:
            return self.has_unversioned
        return result.branch in self.names and not result.is_dirty

    def condition(self, table: "Table") -> "ColumnElement[bool]":
        """The same for a query. A test holds the two together."""
        is_committed = table.c.branch.in_(self.names) & ~table.c.is_dirty
        is_unversioned = table.c.branch.is_(None) & table.c.commit_sha.is_(None)
        return is_committed | is_unversioned if self.has_unversioned else is_committed
