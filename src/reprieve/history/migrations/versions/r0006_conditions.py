"""The conditions of each result, and what replaying a failure has shown."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for name in ("python", "launch", "build", "untracked"):
        op.add_column("reports", sa.Column(name, sa.Text))
    op.add_column("reports", sa.Column("has_company", sa.Boolean, nullable=False, server_default=sa.false()))
    for name in ("position", "process"):
        op.add_column("results", sa.Column(name, sa.Integer))
    op.create_table(
        "reproductions",
        sa.Column("id", sa.Integer, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("test", "platform")),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("commit_sha", sa.Text),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("kind", "tests", "needs", "launch")),
        sa.Column("hash_seed", sa.BigInteger, nullable=False),
    )
    op.create_index("ix_reproductions_test", "reproductions", ["test"], postgresql_using="hash")
