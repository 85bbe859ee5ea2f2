"""Many rows at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from reprieve.history.database import Database

_BATCH = 500


def in_parts(keys: Iterable[Any]) -> Iterator[list[Any]]:
    """A statement can take only so many values."""
    values = list(keys)
    return (values[start : start + 5000] for start in range(0, len(values), 5000))


class Inserter:
    """Sends rows to a table many in a statement, since each statement is a round trip to a server."""

    def __init__(
        self,
        database: Database,
        table: str,
        columns: Sequence[str],
        on_conflict: str = "",
        constants: Mapping[str, str] = {},
    ) -> None:
        """`constants` are the further columns that are the same in every row, each as SQL."""
        marks = ["?" if database.is_sqlite else "%s"] * len(columns)
        self._connection = database.connection
        self._opening = f"INSERT INTO {table} ({', '.join([*columns, *constants])}) VALUES"
        self._row = f"({', '.join([*marks, *constants.values()])})"
        self._ending = on_conflict and f"ON CONFLICT {on_conflict}"
        self._rows = 0
        self._values: list[object] = []

    def add(self, *row: object) -> None:
        self._values += row
        self._rows += 1
        if self._rows == _BATCH:
            self.flush()

    def add_all(self, rows: Iterable[Iterable[object]]) -> None:
        for row in rows:
            self.add(*row)
        self.flush()

    def flush(self) -> None:
        if self._rows:
            rows = ", ".join([self._row] * self._rows)
            self._connection.exec_driver_sql(f"{self._opening} {rows} {self._ending}", tuple(self._values))
            self._rows, self._values = 0, []
