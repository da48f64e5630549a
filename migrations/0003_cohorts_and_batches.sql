-- An uploaded cohort. Its tables lie in the store under its id, as a case's files do under the case's.
CREATE TABLE cohorts (
    tenant text NOT NULL,
    id uuid NOT NULL,
    -- The cohort's own table, and then any tables of features.
    tables uuid[] NOT NULL,
    map text[] NOT NULL,
    stored_cases boolean NOT NULL,
    -- How many members have been erased, and of how many of them the tables have been cleared.
    erasures integer NOT NULL DEFAULT 0,
    redactions integer NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (tenant, id)
);

CREATE TABLE members (
    tenant text NOT NULL,
    cohort uuid NOT NULL,
    case_id text NOT NULL,
    FOREIGN KEY (tenant, cohort) REFERENCES cohorts ON DELETE CASCADE
);
CREATE INDEX ON members (tenant, cohort);
CREATE INDEX ON members USING hash (case_id);

CREATE TABLE jobs (
    tenant text NOT NULL,
    id uuid NOT NULL,
    cohort uuid NOT NULL,
    actor text NOT NULL,
    -- Those that the cohort had when the job was asked for.
    tables uuid[] NOT NULL,
    -- JSON, kept as text: jsonb would reorder its keys.
    task text NOT NULL,
    result text CHECK ((result IS NOT NULL) = (status = 'succeeded')),
    report_html text,
    status text NOT NULL DEFAULT 'queued' CHECK (status IN ('queued', 'running', 'succeeded', 'failed')),
    waiting_for text,
    error jsonb CHECK ((error IS NOT NULL) = (status = 'failed')),
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    finished_at timestamptz,
    PRIMARY KEY (tenant, id),
    FOREIGN KEY (tenant, cohort) REFERENCES cohorts ON DELETE CASCADE
);
CREATE INDEX ON jobs (tenant, cohort);

CREATE TABLE batches (
    tenant text NOT NULL,
    id uuid NOT NULL,
    -- Of the version that scores every row. `promotion` is as for a prediction.
    card jsonb NOT NULL,
    promotion bigint,
    as_of text,
    status text NOT NULL DEFAULT 'queued' CHECK (status IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')),
    rows integer NOT NULL DEFAULT 0,
    scored integer NOT NULL DEFAULT 0,
    failed integer NOT NULL DEFAULT 0,
    -- Every row up to this one is settled, since `progressed_at`.
    settled_line integer NOT NULL DEFAULT 0,
    progressed_at timestamptz NOT NULL DEFAULT now(),
    waiting_for text,
    error jsonb,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    finished_at timestamptz,
    PRIMARY KEY (tenant, id)
);

CREATE TABLE batch_rows (
    tenant text NOT NULL,
    batch uuid NOT NULL,
    line integer NOT NULL,
    case_id text NOT NULL,
    -- A stored case and its prediction, or else the table's row until it is scored.
    "case" uuid,
    prediction uuid,
    -- These two are a Case and a Prediction of proto/immunofuse/v1/fusion.proto.
    input bytea,
    result bytea,
    error text,
    PRIMARY KEY (tenant, batch, line),
    FOREIGN KEY (tenant, batch) REFERENCES batches ON DELETE CASCADE,
    FOREIGN KEY (tenant, "case") REFERENCES cases ON DELETE CASCADE
) WITH (toast_tuple_target = 8160);
CREATE INDEX ON batch_rows (tenant, "case") WHERE "case" IS NOT NULL;
-- A B-tree would refuse a long id.
CREATE INDEX ON batch_rows (tenant, left(case_id, 100)) WHERE "case" IS NULL;
