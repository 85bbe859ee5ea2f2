"""A failure's output, and whose fixture it was."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    for name in ("output", "shared_by"):
        op.add_column("failures", sa.Column(name, sa.Text, nullable=False, server_default=""))
