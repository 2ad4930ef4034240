-- The outcome of each command that was given an id. Run this file in one transaction.
SET LOCAL lock_timeout = '5s';

-- The table shares the schema and the owner of outbox_migrations, whoever runs this and whatever their search path.
DO $install$
DECLARE
    base record;
BEGIN
    SELECT relnamespace, relowner INTO base FROM pg_class WHERE oid = 'outbox_migrations'::regclass;
    EXECUTE format($sql$
        CREATE TABLE %1$s.outbox_commands (
            aggregatetype  text        NOT NULL,
            aggregateid    text        NOT NULL,
            id             text        NOT NULL,
            -- The stream's version after it, and a JSON array of the ids of its events.
            stream_version bigint      NOT NULL,
            event_ids      jsonb       NOT NULL,
            recorded_at    timestamptz NOT NULL DEFAULT clock_timestamp(),
            PRIMARY KEY (aggregatetype, aggregateid, id)
        );
        ALTER TABLE %1$s.outbox_commands OWNER TO %2$s;
    $sql$, base.relnamespace::regnamespace, base.relowner::regrole);
END $install$;

INSERT INTO outbox_additive_migrations (version) VALUES (6);
