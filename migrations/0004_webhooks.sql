CREATE TABLE destinations (
    tenant text NOT NULL REFERENCES tenants,
    id uuid NOT NULL,
    url text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (tenant, id)
);

CREATE TABLE webhooks (
    tenant text NOT NULL,
    id uuid NOT NULL,
    destination uuid NOT NULL,
    url text NOT NULL,
    events jsonb NOT NULL,
    signing_key bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (tenant, id),
    FOREIGN KEY (tenant, destination) REFERENCES destinations ON DELETE CASCADE
);

CREATE TABLE deliveries (
    tenant text NOT NULL,
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    webhook uuid NOT NULL,
    event text NOT NULL,
    resource uuid NOT NULL,
    resource_status text NOT NULL,
    "case" uuid,
    attempts integer NOT NULL DEFAULT 0,
    last_answer text,
    status text NOT NULL DEFAULT 'queued' CHECK (status IN ('queued', 'succeeded', 'failed')),
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (tenant, id),
    FOREIGN KEY (tenant, webhook) REFERENCES webhooks ON DELETE CASCADE,
    FOREIGN KEY (tenant, "case") REFERENCES cases ON DELETE CASCADE
);
CREATE INDEX ON deliveries (tenant, webhook, created_at, id);
CREATE INDEX ON deliveries (tenant, "case");

-- A trigger, so that no way of finishing can miss its event. Each webhook has a queue, and so one call at a time.
CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    hook uuid;
    delivery uuid;
BEGIN
    FOR hook IN SELECT id FROM webhooks WHERE tenant = NEW.tenant AND events ? TG_ARGV[0] FOR KEY SHARE LOOP
        INSERT INTO deliveries (tenant, webhook, event, resource, resource_status, "case")
        VALUES (NEW.tenant, hook, TG_ARGV[0], NEW.id, NEW.status, (to_jsonb(NEW) ->> 'case')::uuid)
        RETURNING id INTO delivery;
        PERFORM graphile_worker.add_job('deliver', json_build_object('tenant', NEW.tenant, 'id', delivery), hook::text);
    END LOOP;
    RETURN NULL;
END $$;

CREATE TRIGGER finished AFTER INSERT OR UPDATE OF finished_at ON predictions FOR EACH ROW
    WHEN (NEW.finished_at IS NOT NULL AND NEW.batch IS NULL) EXECUTE FUNCTION announce('prediction.finished');
CREATE TRIGGER finished AFTER UPDATE OF finished_at ON jobs FOR EACH ROW
    WHEN (NEW.finished_at IS NOT NULL) EXECUTE FUNCTION announce('job.finished');
CREATE TRIGGER finished AFTER UPDATE OF finished_at ON batches FOR EACH ROW
    WHEN (NEW.finished_at IS NOT NULL) EXECUTE FUNCTION announce('batch.finished');
