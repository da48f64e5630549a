-- An uploaded cohort. Its tables lie in the store under its id, as a case's files do under the case's.
CREATE TABLE cohorts (
    id uuid PRIMARY KEY,
    -- The cohort's own table, and then any tables of features.
    tables uuid[] NOT NULL,
    map text[] NOT NULL,
    stored_cases boolean NOT NULL,
    cases integer NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE jobs (
    id uuid PRIMARY KEY,
    cohort uuid NOT NULL REFERENCES cohorts ON DELETE CASCADE,
    -- Those that the cohort had when the job was asked for.
    tables uuid[] NOT NULL,
    -- JSON, kept as text: jsonb would reorder its keys.
    task text NOT NULL,
    result text CHECK ((result IS NOT NULL) = (status = 'succeeded')),
    report_html text,
    status text NOT NULL DEFAULT 'queued' CHECK (status IN ('queued', 'running', 'succeeded', 'failed')),
    waiting_for text,
    error jsonb CHECK ((error IS NOT NULL) = (status = 'failed')),
    created_at timestamptz NOT NULL DEFAULT now(),
    finished_at timestamptz
);
CREATE INDEX ON jobs (cohort);
