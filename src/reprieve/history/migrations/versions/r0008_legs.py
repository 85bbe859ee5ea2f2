"""The versions that a report ran with, whether it came through `sync`, and what each sweep found."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("reports", sa.Column("environment", sa.BigInteger))
    op.add_column("reports", sa.Column("is_synced", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("reports", sa.Column("told_launch", sa.Text))
    op.create_table(
        "environments",
        sa.Column("digest", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("versions", sa.Text, nullable=False),
    )
    op.create_table(
        "sweeps",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("code", sa.Text, nullable=False, index=True),
        sa.Column("platform", sa.Text, nullable=False),
        sa.Column("platforms", sa.Text, nullable=False),
        sa.Column("environment", sa.BigInteger, nullable=False),
        sa.Column("findings", sa.Text, nullable=False),
    )
