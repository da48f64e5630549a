-- Everything about a case cascades from it, so that one DELETE erases it.

CREATE TABLE cases (
    tenant text NOT NULL,
    id uuid NOT NULL,
    -- The hospital's own name for the case, and its identifiers of the patient.
    case_id text,
    identifiers jsonb NOT NULL,
    cancer_type text,
    index_date date,
    test_case boolean NOT NULL,
    clinical jsonb NOT NULL,
    outcome jsonb,
    -- The ETag.
    revision integer NOT NULL DEFAULT 1,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (tenant, id),
    UNIQUE (tenant, case_id)
);
CREATE INDEX ON cases (tenant, created_at, id);
CREATE INDEX ON cases (tenant, lower(case_id) text_pattern_ops);
CREATE INDEX ON cases (tenant, cancer_type, created_at, id);
CREATE INDEX ON cases (tenant, index_date) WHERE index_date IS NOT NULL;
CREATE INDEX ON cases (tenant, created_at, id) WHERE test_case;
CREATE INDEX ON cases (tenant, created_at, id) WHERE outcome IS NOT NULL;
CREATE INDEX ON cases USING gin (identifiers jsonb_path_ops) WITH (fastupdate = off) WHERE identifiers <> '[]';

-- A hospital's local lab codes and time zone. A file's facts name one; a prediction's snapshot holds a copy.
CREATE TABLE site_maps (
    tenant text NOT NULL REFERENCES tenants,
    name text NOT NULL,
    map jsonb NOT NULL,
    PRIMARY KEY (tenant, name)
);

CREATE TABLE files (
    tenant text NOT NULL,
    id uuid NOT NULL,
    "case" uuid NOT NULL,
    kind text NOT NULL,
    facts jsonb NOT NULL,
    sha256 text NOT NULL,
    bytes bigint NOT NULL,
    -- Null if the service that reads this kind was down at upload.
    summary text,
    -- Of what came by DICOMweb: its study, and for a CT how many of its instances have come.
    study_uid text,
    parts integer,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (tenant, id),
    FOREIGN KEY (tenant, "case") REFERENCES cases ON DELETE CASCADE
);
CREATE INDEX ON files (tenant, "case");
CREATE INDEX ON files (tenant, study_uid) WHERE study_uid IS NOT NULL;

CREATE TABLE instances (
    tenant text NOT NULL,
    file uuid NOT NULL,
    uid text NOT NULL,
    sha256 text NOT NULL,
    PRIMARY KEY (tenant, file, uid),
    FOREIGN KEY (tenant, file) REFERENCES files ON DELETE CASCADE
);

CREATE VIEW cases_with_files AS
SELECT cases.*, (
    SELECT coalesce(jsonb_agg(to_jsonb(files) || facts || jsonb_build_object('site', map) ORDER BY files.created_at), '[]')
    FROM files LEFT JOIN site_maps ON site_maps.tenant = files.tenant AND name = facts ->> 'site_map'
    WHERE files.tenant = cases.tenant AND "case" = cases.id
) AS files
FROM cases;

CREATE TABLE uploads (
    tenant text NOT NULL,
    id uuid NOT NULL,
    "case" uuid NOT NULL,
    actor text NOT NULL,
    -- The file's kind, facts and checksum.
    expected jsonb NOT NULL,
    length bigint NOT NULL,
    received bigint NOT NULL DEFAULT 0,
    status text NOT NULL DEFAULT 'receiving' CHECK (status IN ('receiving', 'checking', 'succeeded', 'failed')),
    file uuid,
    error jsonb,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (tenant, id),
    FOREIGN KEY (tenant, "case") REFERENCES cases ON DELETE CASCADE
);
CREATE INDEX ON uploads (tenant, "case");

CREATE TABLE segments (
    tenant text NOT NULL,
    upload uuid NOT NULL,
    start bigint NOT NULL,
    id uuid NOT NULL,
    PRIMARY KEY (tenant, upload, start),
    FOREIGN KEY (tenant, upload) REFERENCES uploads ON DELETE CASCADE
);

-- A name's latest promotion that was not rolled back says which version serves. With none, its first does.
CREATE TABLE promotions (
    tenant text NOT NULL REFERENCES tenants,
    model text NOT NULL,
    number bigint GENERATED ALWAYS AS IDENTITY,
    version text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    rolled_back_at timestamptz,
    PRIMARY KEY (tenant, model, number)
);
CREATE VIEW serving AS
SELECT DISTINCT ON (tenant, model) tenant, model, number AS promotion, version FROM promotions
WHERE rolled_back_at IS NULL ORDER BY tenant, model, number DESC;

CREATE TABLE predictions (
    tenant text NOT NULL,
    id uuid NOT NULL,
    "case" uuid NOT NULL,
    model text NOT NULL,
    -- Null until the prediction runs, if fusion was down when it was asked for.
    model_version text,
    -- The one that chose the version: 0 before any, and null if the client did.
    promotion bigint,
    -- The case as it was when the prediction was asked for.
    snapshot jsonb NOT NULL,
    reproduces uuid,
    batch uuid,
    status text NOT NULL DEFAULT 'queued' CHECK (status IN ('queued', 'running', 'succeeded', 'failed')),
    waiting_for text,
    -- A Prediction of proto/immunofuse/v1/fusion.proto.
    result bytea CHECK ((result IS NOT NULL) = (status = 'succeeded')),
    error jsonb CHECK ((error IS NOT NULL) = (status = 'failed')),
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    finished_at timestamptz,
    PRIMARY KEY (tenant, id),
    FOREIGN KEY (tenant, "case") REFERENCES cases ON DELETE CASCADE
-- Compressing a result would take longer than computing it.
) WITH (toast_tuple_target = 8160);
CREATE INDEX ON predictions (tenant, "case", created_at, id);
CREATE INDEX ON predictions (tenant, model, model_version, created_at);
CREATE INDEX ON predictions (tenant) WHERE finished_at IS NULL;

CREATE TABLE idempotency_keys (
    tenant text NOT NULL,
    actor text NOT NULL,
    -- A client may well put a patient's number in its key.
    key_sha256 bytea NOT NULL,
    request_sha256 bytea NOT NULL,
    resource uuid NOT NULL,
    "case" uuid,
    PRIMARY KEY (tenant, actor, key_sha256),
    FOREIGN KEY (tenant, "case") REFERENCES cases ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED
);
CREATE INDEX ON idempotency_keys (tenant, "case", resource);
