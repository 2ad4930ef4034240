-- One trigger for each event. Run this file in one transaction.
SET LOCAL lock_timeout = '5s';

DO $install$
DECLARE
    base record;
BEGIN
    SELECT relnamespace, relowner INTO base FROM pg_class WHERE oid = 'outbox_migrations'::regclass;
    EXECUTE format($sql$
        -- A trigger before the insert costs each event 2 microseconds, even where its condition is false. So the stamp does its
        -- work, and it is left for the sessions that run no stamp. This waits for the writers that are open.
        ALTER TABLE %1$s.outbox ENABLE REPLICA TRIGGER outbox_check;

        CREATE OR REPLACE FUNCTION %1$s.outbox_refuse(broken text) RETURNS smallint
        LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $body$
        BEGIN
            RAISE check_violation USING CONSTRAINT = broken, TABLE = 'outbox',
                MESSAGE = 'new row for relation "outbox" violates check constraint "' || broken || '"';
        END $body$;

        -- The names in such a body are looked up now, so no writer's search path bears on them.
        CREATE OR REPLACE FUNCTION %1$s.outbox_checked_partition(
            aggregatetype text, aggregateid text, type text, version integer, occurred_at timestamptz, headers jsonb
        ) RETURNS smallint LANGUAGE sql RETURN CASE
            WHEN ltrim(aggregatetype, 'abcdefghijklmnopqrstuvwxyz_-.ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789') <> ''
                 OR strpos('.' || aggregatetype || '.', '..') > 0 OR octet_length(aggregatetype) > 200
                THEN %1$s.outbox_refuse('outbox_aggregatetype_is_a_topic_name')
            WHEN octet_length(aggregateid) NOT BETWEEN 1 AND 1024
                THEN %1$s.outbox_refuse('outbox_aggregateid_has_1_to_1024_bytes')
            WHEN octet_length(type) NOT BETWEEN 1 AND 200
                THEN %1$s.outbox_refuse('outbox_type_has_1_to_200_bytes')
            WHEN version < 1 THEN %1$s.outbox_refuse('outbox_version_is_positive')
            WHEN occurred_at < '0001-01-01 00:00Z' OR occurred_at >= '10000-01-01 00:00Z'
                THEN %1$s.outbox_refuse('outbox_occurred_at_is_in_years_1_to_9999')
            WHEN headers <> '{}' AND (jsonb_typeof(headers) <> 'object' OR headers @? 'strict $.* ? (@.type() != "string")')
                THEN %1$s.outbox_refuse('outbox_headers_is_an_object_of_strings')
            ELSE %1$s.outbox_partition(aggregatetype, aggregateid)
        END;

        -- A row keeps a `seq` that came from a reset sequence, since a logical subscriber must have its publisher's.
        CREATE OR REPLACE FUNCTION %1$s.outbox_check() RETURNS trigger LANGUAGE plpgsql AS $body$
        BEGIN
            NEW.key_partition := %1$s.outbox_checked_partition(
                NEW.aggregatetype, NEW.aggregateid, NEW.type, NEW.version, NEW.occurred_at, NEW.headers);
            RETURN NEW;
        END $body$;
        DROP FUNCTION IF EXISTS %1$s.outbox_renumber();

        -- Setting a search path would cost each event 2 microseconds too. So this definer runs with the writer's path, and every
        -- function, operator, type and table in it must name its schema.
        -- It reads no table: a look-up here would make SERIALIZABLE writers fail.
        CREATE OR REPLACE FUNCTION %1$s.outbox_stamp() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $body$
        DECLARE
            stamp pg_catalog.int8 := pg_catalog.nextval(%3$L::pg_catalog.regclass);
        BEGIN
            -- One condition for the usual event, since each is compiled again in every transaction.
            IF NEW.key_partition IS NULL OR least(stamp, NEW.seq) OPERATOR(pg_catalog.<) 4294967296 THEN
                NEW.key_partition := %1$s.outbox_checked_partition(
                    NEW.aggregatetype, NEW.aggregateid, NEW.type, NEW.version, NEW.occurred_at, NEW.headers);
                IF least(stamp, NEW.seq) OPERATOR(pg_catalog.<) 4294967296 THEN
                    PERFORM %1$s.outbox_repair_sequences();
                    stamp := pg_catalog.nextval(%3$L::pg_catalog.regclass);
                END IF;
            END IF;
            INSERT INTO %1$s.outbox_queue (position, seq, size, partition)
            VALUES (stamp, NEW.seq,
                    pg_catalog.octet_length(NEW.payload::pg_catalog.text)
                        OPERATOR(pg_catalog.+) pg_catalog.octet_length(NEW.headers::pg_catalog.text),
                    NEW.key_partition OPERATOR(pg_catalog.&) 63::pg_catalog.int2);
            RETURN NULL;
        END $body$;

        ALTER FUNCTION %1$s.outbox_refuse OWNER TO %2$s;
        ALTER FUNCTION %1$s.outbox_checked_partition OWNER TO %2$s;
        GRANT EXECUTE ON FUNCTION %1$s.outbox_refuse, %1$s.outbox_checked_partition TO PUBLIC;
    $sql$, base.relnamespace::regnamespace, base.relowner::regrole, base.relnamespace::regnamespace || '.outbox_position');
END $install$;

INSERT INTO outbox_additive_migrations (version) VALUES (8);
