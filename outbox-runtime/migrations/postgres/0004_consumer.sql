-- What a consumer has taken from its broker and not handled yet. Run this file in one transaction.
SET LOCAL lock_timeout = '5s';

-- The tables share the schema and the owner of outbox_migrations, whoever runs this and whatever their search path.
DO $install$
DECLARE
    base record;
BEGIN
    SELECT relnamespace, relowner INTO base FROM pg_class WHERE oid = 'outbox_migrations'::regclass;
    EXECUTE format($sql$
        -- What a message brings is in bytes, since it may hold NUL, or characters that the database's encoding lacks.
        CREATE TABLE %1$s.outbox_inbox_parked (
            consumer      text        NOT NULL,
            event_id      uuid        NOT NULL,
            seq           bigint      GENERATED ALWAYS AS IDENTITY,
            -- Equal for the events of one aggregate and key. Only the first row of each is ever tried.
            key_hash      text        NOT NULL,
            aggregatetype text        NOT NULL,
            aggregateid   bytea       NOT NULL,
            type          text        NOT NULL,
            version       bigint      NOT NULL,
            -- A JSON array of names and values.
            headers       bytea       NOT NULL,
            payload       bytea       NOT NULL,
            state         text        NOT NULL CHECK (state IN ('waiting', 'retrying', 'parked', 'newer')),
            error         bytea       NOT NULL,
            attempts      integer     NOT NULL,
            -- Raised before the handler runs and cleared after it, so that it counts the ends of the process.
            crashes       integer     NOT NULL,
            -- Null while it waits for an operator, or for a newer build.
            due_at        timestamptz,
            parked_at     timestamptz NOT NULL DEFAULT clock_timestamp(),
            PRIMARY KEY (consumer, event_id)
        );
        CREATE INDEX outbox_inbox_parked_by_key ON %1$s.outbox_inbox_parked (consumer, key_hash, seq);

        CREATE TABLE %1$s.outbox_inbox_discarded (
            consumer      text        NOT NULL,
            event_id      uuid        NOT NULL,
            aggregatetype text        NOT NULL,
            aggregateid   bytea       NOT NULL,
            type          text        NOT NULL,
            version       bigint      NOT NULL,
            headers       bytea       NOT NULL,
            payload       bytea       NOT NULL,
            error         bytea       NOT NULL,
            reason        text        NOT NULL,
            discarded_at  timestamptz NOT NULL DEFAULT clock_timestamp()
        );

        -- The instance that reads, where a broker cannot share the keys out.
        CREATE TABLE %1$s.outbox_inbox_leases (
            consumer   text        PRIMARY KEY,
            holder     uuid        NOT NULL,
            expires_at timestamptz NOT NULL
        );

        ALTER TABLE %1$s.outbox_inbox_parked OWNER TO %2$s;
        ALTER TABLE %1$s.outbox_inbox_discarded OWNER TO %2$s;
        ALTER TABLE %1$s.outbox_inbox_leases OWNER TO %2$s;
    $sql$, base.relnamespace::regnamespace, base.relowner::regrole);
END $install$;

INSERT INTO outbox_additive_migrations (version) VALUES (4);
