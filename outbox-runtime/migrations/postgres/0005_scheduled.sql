-- Events that wait for their time, and when a retained event was delivered. Run this file in one transaction.
SET LOCAL lock_timeout = '5s';

-- The default comes second, so that the copies which are there get no time.
ALTER TABLE outbox_retained ADD COLUMN delivered_at timestamptz;
ALTER TABLE outbox_retained ALTER COLUMN delivered_at SET DEFAULT statement_timestamp();

-- All this shares the schema and the owner of outbox_migrations, whoever runs it and whatever their search path.
DO $install$
DECLARE
    base record;
BEGIN
    SELECT relnamespace, relowner INTO base FROM pg_class WHERE oid = 'outbox_migrations'::regclass;
    EXECUTE format($sql$
        -- It has every check of the table that its rows go to, so none can hold up the others when it is due.
        CREATE TABLE %1$s.outbox_scheduled (
            id            uuid        NOT NULL DEFAULT gen_random_uuid() UNIQUE,
            aggregatetype text        NOT NULL,
            aggregateid   text        NOT NULL,
            type          text        NOT NULL,
            version       integer     NOT NULL,
            payload       json        NOT NULL,
            occurred_at   timestamptz NOT NULL DEFAULT clock_timestamp(),
            headers       jsonb       NOT NULL DEFAULT '{}',
            due_at        timestamptz NOT NULL,
            scheduled_at  timestamptz NOT NULL DEFAULT statement_timestamp(),
            seq           bigint      GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            CONSTRAINT outbox_scheduled_aggregatetype_is_a_topic_name
                CHECK (ltrim(aggregatetype, 'abcdefghijklmnopqrstuvwxyz_-.ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789') = ''
                       AND strpos('.' || aggregatetype || '.', '..') = 0 AND octet_length(aggregatetype) <= 200),
            CONSTRAINT outbox_scheduled_aggregateid_has_1_to_1024_bytes CHECK (octet_length(aggregateid) BETWEEN 1 AND 1024),
            CONSTRAINT outbox_scheduled_type_has_1_to_200_bytes CHECK (octet_length(type) BETWEEN 1 AND 200),
            CONSTRAINT outbox_scheduled_version_is_positive CHECK (version >= 1),
            CONSTRAINT outbox_scheduled_occurred_at_is_in_years_1_to_9999
                CHECK (occurred_at >= '0001-01-01 00:00Z' AND occurred_at < '10000-01-01 00:00Z'),
            CONSTRAINT outbox_scheduled_due_at_is_before_the_year_10000 CHECK (due_at < '10000-01-01 00:00Z'),
            CONSTRAINT outbox_scheduled_headers_is_an_object_of_strings
                CHECK (jsonb_typeof(headers) = 'object' AND NOT headers @? 'strict $.* ? (@.type() != "string")')
        );
        CREATE INDEX outbox_scheduled_by_due_at ON %1$s.outbox_scheduled (due_at, seq);

        -- These two only do what is due anyway, so anyone may call them, and a relay needs no further grant.
        CREATE FUNCTION %1$s.outbox_seconds_until_due() RETURNS numeric
        LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $body$
        BEGIN
            RETURN (SELECT extract(epoch FROM greatest(due_at, statement_timestamp()) - statement_timestamp())
                    FROM %1$s.outbox_scheduled ORDER BY due_at LIMIT 1);
        END $body$;

        CREATE FUNCTION %1$s.outbox_enqueue_due(most integer) RETURNS integer
        LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $body$
        DECLARE
            moved integer := 0;
        BEGIN
            -- One caller at a time keeps the order. A row that is being cancelled is passed over.
            IF pg_try_advisory_xact_lock(%3$L::regclass::oid::bigint) THEN
                WITH due AS (
                    DELETE FROM %1$s.outbox_scheduled WHERE seq = ANY (ARRAY(
                        SELECT seq FROM %1$s.outbox_scheduled WHERE due_at <= statement_timestamp()
                        ORDER BY due_at, seq LIMIT most FOR UPDATE SKIP LOCKED))
                    RETURNING *)
                INSERT INTO %1$s.outbox (id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers)
                SELECT id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers
                FROM due ORDER BY due_at, seq;
                GET DIAGNOSTICS moved = ROW_COUNT;
            END IF;
            RETURN moved;
        END $body$;

        ALTER TABLE %1$s.outbox_scheduled OWNER TO %2$s;
        ALTER FUNCTION %1$s.outbox_seconds_until_due() OWNER TO %2$s;
        ALTER FUNCTION %1$s.outbox_enqueue_due(integer) OWNER TO %2$s;
        GRANT EXECUTE ON FUNCTION %1$s.outbox_seconds_until_due(), %1$s.outbox_enqueue_due(integer) TO PUBLIC;
    $sql$, base.relnamespace::regnamespace, base.relowner::regrole, base.relnamespace::regnamespace || '.outbox_scheduled');
END $install$;

INSERT INTO outbox_additive_migrations (version) VALUES (5);
