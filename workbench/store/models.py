"""The tables. `schema/` describes them, and a test holds it and the migrations to this file.

Columns that hold JSON are written with sorted keys and no spaces, so equal values are equal text.
"""

from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar

from sqlalchemy import JSON, ForeignKey, Index, Text, UniqueConstraint, text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from ..runtime.nearest import scale_of

Json = dict[str, Any]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def after(*stamps: str | None) -> str:
    """Now, or just past the latest of `stamps` if the clock has not passed it.

    A merge orders two files' rows by time, so what happens later must always read later.
    """
    present, latest = now(), max(filter(None, stamps), default="")
    if present > latest:
        return present
    next_tick = datetime.fromisoformat(latest) + timedelta(milliseconds=1)
    return next_tick.isoformat(timespec="milliseconds")


class Row(DeclarativeBase):
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: Text,
        Json: JSON(none_as_null=True),
        list[Any]: JSON,
    }

    id: Mapped[int] = mapped_column(primary_key=True, sort_order=-1)


class DeviceRow(Row):
    __tablename__ = "devices"
    __table_args__ = (
        UniqueConstraint("backend", "name", "driver", "vendor", "architecture", "type"),
    )

    backend: Mapped[str]
    name: Mapped[str]
    vendor: Mapped[str]
    architecture: Mapped[str]
    type: Mapped[str]
    driver: Mapped[str]
    limits: Mapped[Json]


class SourceRow(Row):
    __tablename__ = "sources"

    hash: Mapped[str] = mapped_column(index=True)
    text: Mapped[str]
    plan: Mapped[str]
    checksum: Mapped[int | None]
    built_in: Mapped[bool | None]


class ProofRow(Row):
    __tablename__ = "proofs"
    __table_args__ = (UniqueConstraint("digest"),)

    digest: Mapped[str]
    data: Mapped[Json]


class AncestorRow(Row):
    __tablename__ = "ancestors"

    name: Mapped[str]
    identity: Mapped[str]
    created_at: Mapped[str]


class StudyRow(Row):
    __tablename__ = "studies"
    __table_args__ = (Index("ix_studies_problem", "name", "options", "sizes"),)

    name: Mapped[str]
    source_id: Mapped[int] = mapped_column(ForeignKey("sources.id"))
    device_id: Mapped[int] = mapped_column(ForeignKey("devices.id"))
    options: Mapped[Json]
    sizes: Mapped[Json]
    data_key: Mapped[str]
    cache: Mapped[str]
    strategy: Mapped[str]
    seed: Mapped[int]
    timeout_s: Mapped[float]
    build_timeout_s: Mapped[float]
    finished: Mapped[Json | None]
    imported: Mapped[str | None]
    created_at: Mapped[str] = mapped_column(default=now)
    checker: Mapped[int | None]
    compiler: Mapped[str | None]

    source: Mapped[SourceRow] = relationship()
    device: Mapped[DeviceRow] = relationship()


class TrialRow(Row):
    __tablename__ = "trials"
    __table_args__ = (
        Index("ix_trials_failed", "config", sqlite_where=text("status IN ('wrong', 'crashed')")),
    )

    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    phase: Mapped[str]
    config: Mapped[Json]
    status: Mapped[str]
    message: Mapped[str]
    time_ms: Mapped[float | None]
    samples: Mapped[list[Any]]
    batch: Mapped[int]
    checked_against: Mapped[str]
    flops: Mapped[float | None]
    bytes: Mapped[float | None]
    flags: Mapped[list[Any]]
    resources: Mapped[Json]
    diagnostics: Mapped[list[Any]]
    fingerprint: Mapped[str]
    created_at: Mapped[str] = mapped_column(default=now)


class SlotRow(Row):
    __tablename__ = "slots"
    __table_args__ = (
        UniqueConstraint("name", "options", "sizes", "backend", "device_name"),
        Index("ix_slots_nearby", "name", "options", "device_name", "scale", "sizes"),
    )

    name: Mapped[str]
    options: Mapped[Json]
    sizes: Mapped[Json]
    backend: Mapped[str]
    device_name: Mapped[str]
    scale: Mapped[float] = mapped_column(
        default=lambda context: scale_of(context.get_current_parameters()["sizes"])
    )
    winner_id: Mapped[int | None] = mapped_column(ForeignKey("winners.id", use_alter=True))
    pinned: Mapped[bool] = mapped_column(default=False)


class WinnerRow(Row):
    __tablename__ = "winners"

    slot_id: Mapped[int] = mapped_column(ForeignKey("slots.id"), index=True)
    previous_id: Mapped[int | None] = mapped_column(ForeignKey("winners.id"))
    study_id: Mapped[int | None] = mapped_column(ForeignKey("studies.id"))
    source_id: Mapped[int] = mapped_column(ForeignKey("sources.id"))
    device_id: Mapped[int] = mapped_column(ForeignKey("devices.id"))
    config: Mapped[Json]
    typedefs: Mapped[Json]
    local_bytes: Mapped[int]
    checked_against: Mapped[str]
    serves_nearby: Mapped[bool]
    variant: Mapped[Json]
    time_ms: Mapped[float | None]
    spread_ms: Mapped[float | None]
    cache: Mapped[str]
    imported: Mapped[str | None]
    created_at: Mapped[str] = mapped_column(default=now)
    race_check: Mapped[str | None]
    coverage: Mapped[Json | None]


class ProposalRow(Row):
    __tablename__ = "proposals"

    name: Mapped[str]
    options: Mapped[Json]
    sizes: Mapped[Json]
    backend: Mapped[str]
    device_name: Mapped[str]
    config: Mapped[Json]
    pinned: Mapped[bool]
    created_at: Mapped[str]


class EnvelopeRow(Row):
    """Kept by the file's own triggers, as an index would be. Nothing else writes it."""

    __tablename__ = "envelopes"
    __table_args__ = (UniqueConstraint("name", "options", "source_id", "device_id", "stretch"),)

    name: Mapped[str]
    options: Mapped[Json]
    source_id: Mapped[int]
    device_id: Mapped[int]
    stretch: Mapped[int]
    least: Mapped[Json | None]
    most: Mapped[Json | None]
    checked: Mapped[Json | None]


class EventRow(Row):
    __tablename__ = "events"

    slot_id: Mapped[int] = mapped_column(ForeignKey("slots.id"), index=True)
    winner_id: Mapped[int] = mapped_column(ForeignKey("winners.id"))
    action: Mapped[str]
    reason: Mapped[str]
    created_at: Mapped[str] = mapped_column(default=now)


class RuleRow(Row):
    __tablename__ = "rules"

    name: Mapped[str] = mapped_column(index=True)
    options: Mapped[Json]
    source_id: Mapped[int] = mapped_column(ForeignKey("sources.id"))
    device_id: Mapped[int] = mapped_column(ForeignKey("devices.id"))
    expression: Mapped[str]
    threshold: Mapped[float | None]
    below: Mapped[Json]
    above: Mapped[Json]
    defaults: Mapped[Json]
    imported: Mapped[str | None]
    created_at: Mapped[str] = mapped_column(default=now)
    lowest: Mapped[float | None]
    highest: Mapped[float | None]

    source: Mapped[SourceRow] = relationship()
    device: Mapped[DeviceRow] = relationship()


class VariantRow(Row):
    __tablename__ = "variants"
    __table_args__ = (UniqueConstraint("name", "backend", "options"),)

    name: Mapped[str]
    backend: Mapped[str]
    options: Mapped[Json]
    source_id: Mapped[int] = mapped_column(ForeignKey("sources.id"))
    device_id: Mapped[int] = mapped_column(ForeignKey("devices.id"))
    buffer_types: Mapped[Json]
    config: Mapped[Json | None]
    typedefs: Mapped[Json]
    local_bytes: Mapped[int]
    checked_against: Mapped[str]
    created_at: Mapped[str] = mapped_column(default=now)
    coverage: Mapped[Json | None]
