"""The versions of Python and its packages that results were got with. Each set is stored once."""

import hashlib
import json
from collections.abc import Iterable

from sqlalchemy import Connection, select, text

from reprieve.history.bulk import in_parts
from reprieve.history.schema import environments
from reprieve.machine.scopes import Versions

_ADD = text("INSERT INTO environments (digest, versions) VALUES (:digest, :versions) ON CONFLICT DO NOTHING")


def add_environment(connection: Connection, versions: Versions) -> int:
    """Returns the digest that other tables know it by."""
    stored = json.dumps(dict(versions), sort_keys=True)
    digest = int.from_bytes(hashlib.sha256(stored.encode()).digest()[:8], "big", signed=True)
    connection.execute(_ADD, {"digest": digest, "versions": stored})
    return digest


def read_environments(connection: Connection, digests: Iterable[int | None]) -> dict[int | None, Versions]:
    found: dict[int | None, Versions] = {}
    for some in in_parts(set(digests) - {None}):
        rows = connection.execute(select(environments).where(environments.c.digest.in_(some)))
        found |= {digest: json.loads(stored) for digest, stored in rows}
    return found
