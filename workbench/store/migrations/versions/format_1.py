"""Format 1: devices, sources, studies, trials, winners and rules."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def _table(name: str, *items: Any) -> None:
    op.create_table(name, sa.Column("id", sa.Integer, primary_key=True), *items)


def _columns(kind: Any, *names: str, nullable: bool = False) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=nullable) for name in names]


def _link(name: str, table: str, nullable: bool = False) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, sa.ForeignKey(f"{table}.id"), nullable=nullable)


def upgrade() -> None:
    _table(
        "devices",
        *_columns(sa.Text, "backend", "name", "vendor", "architecture", "type", "driver"),
        *_columns(sa.JSON, "limits"),
        sa.UniqueConstraint("backend", "name", "driver", "vendor", "architecture", "type"),
    )
    _table("sources", *_columns(sa.Text, "hash", "text", "plan"))
    _table(
        "studies",
        *_columns(sa.Text, "name"),
        _link("source_id", "sources"),
        _link("device_id", "devices"),
        *_columns(sa.JSON, "options", "sizes"),
        *_columns(sa.Text, "data_key", "cache", "strategy"),
        *_columns(sa.Integer, "seed"),
        *_columns(sa.Double, "timeout_s", "build_timeout_s"),
        *_columns(sa.JSON, "finished", nullable=True),
        *_columns(sa.Text, "imported", nullable=True),
        *_columns(sa.Text, "created_at"),
    )
    _table(
        "trials",
        _link("study_id", "studies"),
        *_columns(sa.Text, "phase", "status", "message", "checked_against", "fingerprint"),
        *_columns(sa.JSON, "config", "samples", "flags", "resources", "diagnostics"),
        *_columns(sa.Double, "time_ms", "flops", "bytes", nullable=True),
        *_columns(sa.Integer, "batch"),
        *_columns(sa.Text, "created_at"),
    )
    _table(
        "slots",
        *_columns(sa.Text, "name", "backend", "device_name"),
        *_columns(sa.JSON, "options", "sizes"),
        _link("winner_id", "winners", nullable=True),
        *_columns(sa.Boolean, "pinned"),
        *_columns(sa.Double, "scale"),
        sa.UniqueConstraint("name", "options", "sizes", "backend", "device_name"),
        sa.Index("ix_slots_nearby", "name", "options", "device_name", "scale", "sizes"),
    )
    _table(
        "winners",
        _link("slot_id", "slots"),
        _link("previous_id", "winners", nullable=True),
        _link("study_id", "studies", nullable=True),
        _link("source_id", "sources"),
        _link("device_id", "devices"),
        *_columns(sa.JSON, "config", "typedefs", "variant"),
        *_columns(sa.Integer, "local_bytes"),
        *_columns(sa.Boolean, "serves_nearby"),
        *_columns(sa.Double, "time_ms", "spread_ms", nullable=True),
        *_columns(sa.Text, "checked_against", "cache", "created_at"),
        *_columns(sa.Text, "imported", nullable=True),
    )
    _table(
        "events",
        _link("slot_id", "slots"),
        _link("winner_id", "winners"),
        *_columns(sa.Text, "action", "reason", "created_at"),
    )
    _table(
        "variants",
        *_columns(sa.Text, "name", "backend"),
        _link("source_id", "sources"),
        _link("device_id", "devices"),
        *_columns(sa.JSON, "options", "buffer_types", "typedefs"),
        *_columns(sa.JSON, "config", nullable=True),
        *_columns(sa.Integer, "local_bytes"),
        *_columns(sa.Text, "checked_against", "created_at"),
        sa.UniqueConstraint("name", "backend", "options"),
    )
    _table(
        "rules",
        *_columns(sa.Text, "name", "expression", "created_at"),
        _link("source_id", "sources"),
        _link("device_id", "devices"),
        *_columns(sa.JSON, "options", "below", "above", "defaults"),
        *_columns(sa.Double, "threshold", nullable=True),
        *_columns(sa.Text, "imported", nullable=True),
    )
    op.create_index("ix_rules_name", "rules", ["name"])
    op.create_index("ix_sources_hash", "sources", ["hash"])
    op.create_index("ix_studies_problem", "studies", ["name", "options", "sizes"])
    op.create_index("ix_trials_study_id", "trials", ["study_id"])
    op.create_index("ix_winners_slot_id", "winners", ["slot_id"])
    op.create_index("ix_events_slot_id", "events", ["slot_id"])
