"""Format 2: which checks trials and winners have had, how far they went, and a name's past."""

import zlib

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

#: The first widens a slot's envelope. The others set it off, in whatever order rows are written.
_TRIGGERS = """
CREATE TRIGGER slot_changed AFTER UPDATE ON slots WHEN NEW.backend != '' BEGIN
    INSERT INTO envelopes (name, options, source_id, device_id, least, most, checked, stretch)
    SELECT NEW.name, NEW.options, source_id, device_id, own, own, far, (
        SELECT coalesce(length(max(json_extract(far, '$."' || key || '"') / value)), 0)
        FROM json_each(own) WHERE type = 'integer')
    FROM (
        SELECT source_id, device_id, CASE WHEN json_valid(NEW.sizes) THEN NEW.sizes END AS own,
            CASE WHEN json_valid(coverage) THEN json_extract(coverage, '$.sizes') END AS far
        FROM winners WHERE id = NEW.winner_id AND serves_nearby)
    WHERE 1 ON CONFLICT (name, options, source_id, device_id, stretch) DO UPDATE SET
    least = (SELECT json_group_object(key, min(value, json_extract(least, '$."' || key || '"')))
        FROM json_each(excluded.least)),
    most = (SELECT json_group_object(key, max(value, json_extract(most, '$."' || key || '"')))
        FROM json_each(excluded.most)),
    checked = (SELECT json_group_object(key, max(value, json_extract(checked, '$."' || key || '"')))
        FROM json_each(excluded.checked));
END;
CREATE TRIGGER slot_added AFTER INSERT ON slots WHEN NEW.winner_id IS NOT NULL BEGIN
    UPDATE slots SET winner_id = winner_id WHERE id = NEW.id;
END;
CREATE TRIGGER winner_added AFTER INSERT ON winners BEGIN
    UPDATE slots SET winner_id = winner_id WHERE id = NEW.slot_id AND winner_id = NEW.id;
END;
CREATE TRIGGER winner_changed
AFTER UPDATE OF source_id, device_id, serves_nearby, coverage ON winners BEGIN
    UPDATE slots SET winner_id = winner_id WHERE id = NEW.slot_id AND winner_id = NEW.id;
END;
"""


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
    op.create_table(
        "proposals",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        *(sa.Column(name, sa.JSON, nullable=False) for name in ("options", "sizes")),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("backend", "device_name")),
        sa.Column("config", sa.JSON, nullable=False),
        sa.Column("pinned", sa.Boolean, nullable=False),
        sa.Column("created_at", sa.Text, nullable=False),
    )
    failed = sa.text("status IN ('wrong', 'crashed')")
    op.create_index("ix_trials_failed", "trials", ["config"], sqlite_where=failed)
    group = "source_id", "device_id", "stretch"
    op.create_table(
        "envelopes",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("options", sa.JSON, nullable=False),
        *(sa.Column(name, sa.Integer, nullable=False) for name in group),
        *(sa.Column(name, sa.JSON) for name in ("least", "most", "checked")),
        sa.UniqueConstraint("name", "options", *group),
    )

    connection = op.get_bind()
    for trigger in _TRIGGERS.split("END;")[:-1]:
        connection.exec_driver_sql(f"{trigger.lstrip()}END")
    connection.exec_driver_sql("UPDATE slots SET winner_id = winner_id")
    for number, plan in connection.exec_driver_sql("SELECT id, plan FROM sources").all():
        values = zlib.crc32(str(plan).encode(errors="replace")), number
        connection.exec_driver_sql("UPDATE sources SET checksum = ? WHERE id = ?", values)
