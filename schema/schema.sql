-- db.sqlite, format 2. README.md in this folder describes each table and column.

PRAGMA application_id = 0x4B57424E;
PRAGMA user_version = 2;

CREATE TABLE devices (
    id INTEGER NOT NULL,
    backend TEXT NOT NULL,
    name TEXT NOT NULL,
    vendor TEXT NOT NULL,
    architecture TEXT NOT NULL,
    type TEXT NOT NULL,
    driver TEXT NOT NULL,
    limits JSON NOT NULL,
    PRIMARY KEY (id),
    UNIQUE (backend, name, driver, vendor, architecture, type)
);

CREATE TABLE sources (
    id INTEGER NOT NULL,
    hash TEXT NOT NULL,
    text TEXT NOT NULL,
    "plan" TEXT NOT NULL,
    checksum INTEGER,
    built_in BOOLEAN,
    PRIMARY KEY (id)
);
CREATE INDEX ix_sources_hash ON sources (hash);

CREATE TABLE proofs (
    id INTEGER NOT NULL,
    digest TEXT NOT NULL,
    data JSON NOT NULL,
    PRIMARY KEY (id),
    UNIQUE (digest)
);

CREATE TABLE ancestors (
    id INTEGER NOT NULL,
    name TEXT NOT NULL,
    identity TEXT NOT NULL,
    created_at TEXT NOT NULL,
    PRIMARY KEY (id)
);

CREATE TABLE proposals (
    id INTEGER NOT NULL,
    name TEXT NOT NULL,
    options JSON NOT NULL,
    sizes JSON NOT NULL,
    backend TEXT NOT NULL,
    device_name TEXT NOT NULL,
    config JSON NOT NULL,
    pinned BOOLEAN NOT NULL,
    created_at TEXT NOT NULL,
    PRIMARY KEY (id)
);

CREATE TABLE studies (
    id INTEGER NOT NULL,
    name TEXT NOT NULL,
    source_id INTEGER NOT NULL,
    device_id INTEGER NOT NULL,
    options JSON NOT NULL,
    sizes JSON NOT NULL,
    data_key TEXT NOT NULL,
    cache TEXT NOT NULL,
    strategy TEXT NOT NULL,
    seed INTEGER NOT NULL,
    timeout_s DOUBLE NOT NULL,
    build_timeout_s DOUBLE NOT NULL,
    finished JSON,
    imported TEXT,
    created_at TEXT NOT NULL,
    checker INTEGER,
    compiler TEXT,
    PRIMARY KEY (id),
    FOREIGN KEY(source_id) REFERENCES sources (id),
    FOREIGN KEY(device_id) REFERENCES devices (id)
);
CREATE INDEX ix_studies_problem ON studies (name, options, sizes);

CREATE TABLE trials (
    id INTEGER NOT NULL,
    study_id INTEGER NOT NULL,
    phase TEXT NOT NULL,
    config JSON NOT NULL,
    status TEXT NOT NULL,
    message TEXT NOT NULL,
    time_ms DOUBLE,
    samples JSON NOT NULL,
    batch INTEGER NOT NULL,
    checked_against TEXT NOT NULL,
    flops DOUBLE,
    bytes DOUBLE,
    flags JSON NOT NULL,
    resources JSON NOT NULL,
    diagnostics JSON NOT NULL,
    fingerprint TEXT NOT NULL,
    created_at TEXT NOT NULL,
    PRIMARY KEY (id),
    FOREIGN KEY(study_id) REFERENCES studies (id)
);
CREATE INDEX ix_trials_study_id ON trials (study_id);
CREATE INDEX ix_trials_failed ON trials (config) WHERE status IN ('wrong', 'crashed');

CREATE TABLE slots (
    id INTEGER NOT NULL,
    name TEXT NOT NULL,
    options JSON NOT NULL,
    sizes JSON NOT NULL,
    backend TEXT NOT NULL,
    device_name TEXT NOT NULL,
    scale DOUBLE NOT NULL,
    winner_id INTEGER,
    pinned BOOLEAN NOT NULL,
    PRIMARY KEY (id),
    UNIQUE (name, options, sizes, backend, device_name),
    FOREIGN KEY(winner_id) REFERENCES winners (id)
);
CREATE INDEX ix_slots_nearby ON slots (name, options, device_name, scale, sizes);

CREATE TABLE winners (
    id INTEGER NOT NULL,
    slot_id INTEGER NOT NULL,
    previous_id INTEGER,
    study_id INTEGER,
    source_id INTEGER NOT NULL,
    device_id INTEGER NOT NULL,
    config JSON NOT NULL,
    typedefs JSON NOT NULL,
    local_bytes INTEGER NOT NULL,
    checked_against TEXT NOT NULL,
    serves_nearby BOOLEAN NOT NULL,
    variant JSON NOT NULL,
    time_ms DOUBLE,
    spread_ms DOUBLE,
    cache TEXT NOT NULL,
    imported TEXT,
    created_at TEXT NOT NULL,
    race_check TEXT,
    coverage JSON,
    PRIMARY KEY (id),
    FOREIGN KEY(slot_id) REFERENCES slots (id),
    FOREIGN KEY(previous_id) REFERENCES winners (id),
    FOREIGN KEY(study_id) REFERENCES studies (id),
    FOREIGN KEY(source_id) REFERENCES sources (id),
    FOREIGN KEY(device_id) REFERENCES devices (id)
);
CREATE INDEX ix_winners_slot_id ON winners (slot_id);

CREATE TABLE envelopes (
    id INTEGER NOT NULL,
    name TEXT NOT NULL,
    options JSON NOT NULL,
    source_id INTEGER NOT NULL,
    device_id INTEGER NOT NULL,
    stretch INTEGER NOT NULL,
    least JSON,
    most JSON,
    checked JSON,
    PRIMARY KEY (id),
    UNIQUE (name, options, source_id, device_id, stretch)
);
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

CREATE TABLE events (
    id INTEGER NOT NULL,
    slot_id INTEGER NOT NULL,
    winner_id INTEGER NOT NULL,
    action TEXT NOT NULL,
    reason TEXT NOT NULL,
    created_at TEXT NOT NULL,
    PRIMARY KEY (id),
    FOREIGN KEY(slot_id) REFERENCES slots (id),
    FOREIGN KEY(winner_id) REFERENCES winners (id)
);
CREATE INDEX ix_events_slot_id ON events (slot_id);

CREATE TABLE variants (
    id INTEGER NOT NULL,
    name TEXT NOT NULL,
    backend TEXT NOT NULL,
    options JSON NOT NULL,
    source_id INTEGER NOT NULL,
    device_id INTEGER NOT NULL,
    buffer_types JSON NOT NULL,
    config JSON,
    typedefs JSON NOT NULL,
    local_bytes INTEGER NOT NULL,
    checked_against TEXT NOT NULL,
    created_at TEXT NOT NULL,
    coverage JSON,
    PRIMARY KEY (id),
    UNIQUE (name, backend, options),
    FOREIGN KEY(source_id) REFERENCES sources (id),
    FOREIGN KEY(device_id) REFERENCES devices (id)
);

CREATE TABLE rules (
    id INTEGER NOT NULL,
    name TEXT NOT NULL,
    options JSON NOT NULL,
    source_id INTEGER NOT NULL,
    device_id INTEGER NOT NULL,
    expression TEXT NOT NULL,
    threshold DOUBLE,
    below JSON NOT NULL,
    above JSON NOT NULL,
    defaults JSON NOT NULL,
    imported TEXT,
    created_at TEXT NOT NULL,
    lowest DOUBLE,
    highest DOUBLE,
    PRIMARY KEY (id),
    FOREIGN KEY(source_id) REFERENCES sources (id),
    FOREIGN KEY(device_id) REFERENCES devices (id)
);
CREATE INDEX ix_rules_name ON rules (name);

CREATE TABLE alembic_version (
    version_num VARCHAR(32) NOT NULL,
    CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO alembic_version VALUES ('2');
