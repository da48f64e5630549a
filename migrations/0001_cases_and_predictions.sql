-- Everything about a case cascades from it, so that one DELETE erases it.

CREATE TABLE api_keys (
    id uuid PRIMARY KEY,
    name text NOT NULL,
    sha256 bytea NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz
);

CREATE TABLE cases (
    id uuid PRIMARY KEY,
    -- The hospital's own identifier.
    case_id text UNIQUE,
    cancer_type text,
    index_date date,
    test_case boolean NOT NULL,
    clinical jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE files (
    id uuid PRIMARY KEY,
    "case" uuid NOT NULL REFERENCES cases ON DELETE CASCADE,
    kind text NOT NULL,
    facts jsonb NOT NULL,
    sha256 text NOT NULL,
    bytes bigint NOT NULL,
    -- Null if the service that reads this kind was down at upload.
    summary text,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX ON files ("case");

CREATE TABLE predictions (
    id uuid PRIMARY KEY,
    "case" uuid NOT NULL REFERENCES cases ON DELETE CASCADE,
    model text NOT NULL,
    -- Null until the prediction runs, if fusion was down when it was asked for.
    model_version text,
    -- The case as it was when the prediction was asked for.
    snapshot jsonb NOT NULL,
    status text NOT NULL DEFAULT 'queued' CHECK (status IN ('queued', 'running', 'succeeded', 'failed')),
    waiting_for text,
    result jsonb CHECK ((result IS NOT NULL) = (status = 'succeeded')),
    error jsonb CHECK ((error IS NOT NULL) = (status = 'failed')),
    created_at timestamptz NOT NULL DEFAULT now(),
    finished_at timestamptz
);
CREATE INDEX ON predictions ("case");

CREATE TABLE idempotency_keys (
    api_key uuid NOT NULL REFERENCES api_keys,
    key text NOT NULL,
    request_sha256 bytea NOT NULL,
    resource uuid NOT NULL,
    "case" uuid REFERENCES cases ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
    PRIMARY KEY (api_key, key)
);
CREATE INDEX ON idempotency_keys ("case");
