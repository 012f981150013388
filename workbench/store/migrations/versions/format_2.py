"""Format 2: which checks trials and winners have had, how far they went, and a name's past."""

import zlib

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("studies", sa.Column("checker", sa.Integer))
    op.add_column("studies", sa.Column("compiler", sa.Text))
    op.add_column("winners", sa.Column("race_check", sa.Text))
    for table in ("winners", "variants"):
        op.add_column(table, sa.Column("coverage", sa.JSON))
    for end in ("lowest", "highest"):
        op.add_column("rules", sa.Column(end, sa.Double))
    op.add_column("sources", sa.Column("checksum", sa.Integer))
    op.add_column("sources", sa.Column("built_in", sa.Boolean))
    op.create_table(
        "proofs",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("data", sa.JSON, nullable=False),
        sa.UniqueConstraint("digest"),
    )
    op.create_table(
        "ancestors",
        sa.Column("id", sa.Integer, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("name", "identity", "created_at")),
    )
    failed = sa.text("status IN ('wrong', 'crashed')")
    op.create_index("ix_trials_failed", "trials", ["config"], sqlite_where=failed)

    connection = op.get_bind()
    for number, plan in connection.exec_driver_sql("SELECT id, plan FROM sources").all():
        values = zlib.crc32(str(plan).encode(errors="replace")), number
        connection.exec_driver_sql("UPDATE sources SET checksum = ? WHERE id = ?", values)
