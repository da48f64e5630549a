-- Every table's key starts with its tenant, and so does every reference between tables.

CREATE TABLE tenants (
    name text PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
INSERT INTO tenants VALUES ('default');

CREATE TABLE api_keys (
    tenant text NOT NULL REFERENCES tenants,
    id uuid NOT NULL,
    name text NOT NULL,
    scopes jsonb NOT NULL,
    sha256 bytea NOT NULL UNIQUE,
    -- The secret from before the last rotation, and until when it still works.
    previous_sha256 bytea UNIQUE,
    previous_expires_at timestamptz,
    expires_at timestamptz,
    revoked_at timestamptz,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (tenant, id)
);

CREATE TABLE issuers (
    tenant text NOT NULL REFERENCES tenants,
    id uuid NOT NULL,
    issuer text NOT NULL,
    audience text NOT NULL,
    jwks_url text NOT NULL,
    scopes jsonb NOT NULL,
    implied_scopes jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (tenant, id),
    UNIQUE (issuer, audience)
);

-- A row for each case that a request touched, or one with no case. It refers to nothing, and outlives erasure.
CREATE TABLE audit (
    tenant text NOT NULL,
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    actor text NOT NULL,
    action text NOT NULL,
    resource uuid,
    "case" uuid,
    -- The HTTP status, if the request did not succeed.
    refused smallint,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX ON audit (tenant, created_at, id);
CREATE INDEX ON audit (tenant, coalesce("case", resource));

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'the audit trail is append-only';
END $$;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
