-- A hospital's local lab codes and time zone. A file's facts name one; a prediction's snapshot holds a copy.
CREATE TABLE site_maps (
    name text PRIMARY KEY,
    map jsonb NOT NULL
);
