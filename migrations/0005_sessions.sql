-- A sign-in to the console. It lasts only while the secret that it was made with is valid.
CREATE TABLE sessions (
    sha256 bytea PRIMARY KEY,
    key_sha256 bytea NOT NULL,
    expires_at timestamptz NOT NULL
);
