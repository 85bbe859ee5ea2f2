"""Opening the history, and bringing it up to date."""

import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, inspect, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from reprieve.errors import ReprieveError, place
from reprieve.files import state_folder
from reprieve.history.schema import REVISION, VERSION_TABLE, metadata

_LOCK_WAIT_SECONDS = 600
_WRITERS_LOCK = 0x7265707269657665  # "reprieve"


class Database:
    """One connection. Reads need no transaction; all writing is inside `writing`."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.is_sqlite = connection.dialect.name == "sqlite"
        self._is_writing = False

    @contextmanager
    def writing(self, *, scratch_only: bool = False) -> Iterator[Connection]:
        """One transaction. Writers take turns, unless they touch only their own temporary tables.

        Within another, it is a part of that one.
        """
        if self._is_writing:
            yield self.connection
            return
        run = self.connection.exec_driver_sql
        run("BEGIN IMMEDIATE" if self.is_sqlite and not scratch_only else "BEGIN")
        try:
            self._is_writing = True
            if not self.is_sqlite and not scratch_only:
                run(f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})")
            yield self.connection
            run("COMMIT")
        except BaseException:
            # After a full disk SQLite has already rolled back.
            driver = None if self.connection.invalidated else self.connection.connection.driver_connection
            if driver is not None and getattr(driver, "in_transaction", True):
                run("ROLLBACK")
            raise
        finally:
            self._is_writing = False

    def revision(self) -> str | None:
        if not inspect(self.connection).has_table(VERSION_TABLE):
            return None
        return self.connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()

    def create(self) -> None:
        """A new history gets today's tables at once, without the cost of loading Alembic."""
        if self.is_sqlite:
            self.connection.exec_driver_sql("PRAGMA page_size = 16384")
        with self.writing() as connection:
            if self.revision() is None:  # asked again under the lock: another process may have been first
                metadata.create_all(connection, checkfirst=False)
                connection.exec_driver_sql(f"CREATE TABLE {VERSION_TABLE} (version_num VARCHAR(32) PRIMARY KEY)")
                connection.exec_driver_sql(f"INSERT INTO {VERSION_TABLE} VALUES ('{REVISION}')")

    def migrate(self, name: str, target: str = REVISION) -> None:
        from alembic import command
        from alembic.config import Config
        from alembic.script import ScriptDirectory

        settings = Config()
        settings.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        known = {None, *(script.revision for script in ScriptDirectory.from_config(settings).walk_revisions())}
        with self.writing() as connection:
            if (found := self.revision()) not in known:
                raise ReprieveError(f"the history {name} is from a newer release (format {found}); upgrade Reprieve")
            settings.attributes["connection"] = connection
            command.upgrade(settings, target)


@contextmanager
def open_database(where: Path | str) -> Iterator[Database]:
    with connect(where) as (database, name):
        if database.revision() is None:
            database.create()
        if database.revision() != REVISION:
            database.migrate(name)
        if database.is_sqlite:  # each test's results are on a page of their own, and by default only 128 are kept
            database.connection.exec_driver_sql("PRAGMA main.cache_size = -32000")  # in KB
        yield database


@contextmanager
def scratch_database() -> Iterator[Database]:
    """For reports that are to be looked at and not kept."""
    with tempfile.TemporaryDirectory(prefix="reprieve-") as folder, connect(Path(folder, "db")) as (database, _):
        database.connection.exec_driver_sql("PRAGMA synchronous = OFF")
        metadata.create_all(database.connection)
        yield database


@contextmanager
def connect(where: Path | str) -> Iterator[tuple[Database, str]]:
    """The database as it is, and a name for it that holds no password."""
    _make_folder(where)
    engine, name = _unpooled_engine(where)
    with _connection(engine, name) as database:
        yield database, name


class Pool:
    """For a server's threads."""

    def __init__(self, where: Path | str) -> None:
        self._where = where
        with open_database(where):
            self._engine, self._name = _engine(where, pool_pre_ping=True, pool_size=5, max_overflow=-1)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._open() as database:
            yield database.connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._open() as database, database.writing() as connection:
            yield connection

    def close(self) -> None:
        self._engine.dispose()

    def _open(self) -> AbstractContextManager[Database]:
        """A file may have been replaced, and a kept connection would go on with the old one."""
        return open_database(self._where) if isinstance(self._where, Path) else _connection(self._engine, self._name)


@lru_cache(maxsize=8)
def _unpooled_engine(where: Path | str) -> tuple[Engine, str]:
    """It keeps no connection, but does keep its compiled statements, which cost far more."""
    return _engine(where, poolclass=NullPool)


def _engine(where: Path | str, **options: Any) -> tuple[Engine, str]:
    arguments: dict[str, object]
    if isinstance(where, Path):
        url, name, arguments = URL.create("sqlite", database=str(where)), place(where), {"timeout": _LOCK_WAIT_SECONDS}
    else:
        url = _server_url(where)
        name = f"{url.host or 'local'}/{url.database or ''}"
        arguments = {"connect_timeout": 15, "client_encoding": "utf8"}  # or a database in SQL_ASCII answers in bytes
    try:
        return create_engine(url, isolation_level="AUTOCOMMIT", connect_args=arguments, **options), name
    except ImportError:
        raise ReprieveError("PostgreSQL needs its driver: install Reprieve with the extra `postgres`") from None


@contextmanager
def _connection(engine: Engine, name: str) -> Iterator[Database]:
    try:
        with engine.connect() as connection:
            yield Database(connection)
    except DBAPIError as error:
        cause = str(error.orig).strip().partition("\n")[0]
        raise ReprieveError(f"the history {name} cannot be used: {cause}") from None


def _server_url(text: str) -> URL:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.drivername not in ("postgres", "postgresql", "postgresql+psycopg"):
        raise ReprieveError("the database must be sqlite:///PATH or postgresql://USER@HOST/NAME")
    return url.set(drivername="postgresql+psycopg")


def _make_folder(where: Path | str) -> None:
    if not isinstance(where, Path):
        return
    folder = where.parent
    if folder.name == ".reprieve":
        state_folder(folder.parent)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ReprieveError(f"cannot be created: {error.strerror}", folder) from None
