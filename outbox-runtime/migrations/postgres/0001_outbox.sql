-- The outbox and its commit-order stamp. Run this file in one transaction.
SET LOCAL lock_timeout = '5s';

CREATE TABLE outbox_migrations (
    version    integer PRIMARY KEY,
    applied_at timestamptz NOT NULL DEFAULT now()
);
-- Lets every role see that the tables are up to date.
GRANT SELECT ON outbox_migrations TO PUBLIC;

CREATE TABLE outbox (
    -- No unique index: two writers of one id would wait for each other.
    id            uuid        NOT NULL DEFAULT gen_random_uuid(),
    aggregatetype text        NOT NULL,
    aggregateid   text        NOT NULL,
    type          text        NOT NULL,
    version       integer     NOT NULL,
    -- Not jsonb, which refuses \u0000 and rewrites numbers.
    payload       json        NOT NULL,
    occurred_at   timestamptz NOT NULL DEFAULT clock_timestamp(),
    headers       jsonb       NOT NULL DEFAULT '{}',
    seq           bigint      GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME outbox_seq) PRIMARY KEY,
    CONSTRAINT outbox_aggregatetype_is_a_topic_name
        CHECK (aggregatetype ~ '^[A-Za-z0-9_-]+(?:[.][A-Za-z0-9_-]+)*$' AND octet_length(aggregatetype) <= 200),
    CONSTRAINT outbox_aggregateid_has_1_to_1024_bytes CHECK (octet_length(aggregateid) BETWEEN 1 AND 1024),
    CONSTRAINT outbox_type_has_1_to_200_bytes CHECK (octet_length(type) BETWEEN 1 AND 200),
    CONSTRAINT outbox_version_is_positive CHECK (version >= 1),
    CONSTRAINT outbox_occurred_at_is_in_years_1_to_9999
        CHECK (occurred_at >= '0001-01-01 00:00Z' AND occurred_at < '10000-01-01 00:00Z'),
    CONSTRAINT outbox_headers_is_an_object_of_strings
        CHECK (jsonb_typeof(headers) = 'object' AND NOT headers @? 'strict $.* ? (@.type() != "string")')
);

-- One row for each committed event, in commit order. No foreign key, so that a writer may insert
-- an event and delete it in one transaction.
CREATE TABLE outbox_queue (
    position  bigint   PRIMARY KEY,
    seq       bigint   NOT NULL,
    partition smallint NOT NULL
);
CREATE SEQUENCE outbox_position OWNED BY outbox_queue.position;

-- Both sequences start at 2^32 through setval, which a copy of the schema alone does not carry.
-- So a lower value shows a reset, as after an upgrade by logical replication.
SELECT setval('outbox_seq', 4294967296), setval('outbox_position', 4294967296);

-- The functions name their schema, or the search path of a writer would choose the queue.
DO $install$
BEGIN
    EXECUTE format($sql$
        CREATE FUNCTION %1$I.outbox_repair_sequences() RETURNS void
        LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $body$
        BEGIN
            PERFORM pg_advisory_xact_lock(%2$L::regclass::oid::bigint);
            IF nextval(%2$L) < 4294967296 THEN
                PERFORM setval(%2$L, greatest(4294967296, (SELECT max(position) FROM %1$I.outbox_queue)));
            END IF;
            IF nextval(%3$L) < 4294967296 THEN
                PERFORM setval(%3$L, greatest(4294967296, (SELECT max(seq) FROM %1$I.outbox),
                                              (SELECT max(seq) FROM %1$I.outbox_queue)));
            END IF;
            -- Leaving the block by an error frees the lock now, not at commit. setval is never undone.
            RAISE SQLSTATE 'OB001';
        EXCEPTION WHEN SQLSTATE 'OB001' THEN
            RETURN;
        END $body$;

        CREATE FUNCTION %1$I.outbox_renumber() RETURNS trigger
        LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $body$
        BEGIN
            PERFORM %1$I.outbox_repair_sequences();
            NEW.seq := nextval(%3$L);
            RETURN NEW;
        END $body$;

        -- Reads no table: a look-up here would make SERIALIZABLE writers fail.
        CREATE FUNCTION %1$I.outbox_stamp() RETURNS trigger
        LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $body$
        DECLARE
            stamp bigint := nextval(%2$L);
        BEGIN
            IF stamp < 4294967296 THEN
                PERFORM %1$I.outbox_repair_sequences();
                stamp := nextval(%2$L);
            END IF;
            INSERT INTO %1$I.outbox_queue (position, seq, partition)
            VALUES (stamp, NEW.seq, %1$I.outbox_partition(NEW.aggregatetype, NEW.aggregateid));
            RETURN NULL;
        END $body$;
    $sql$, current_schema(), format('%I.outbox_position', current_schema()), format('%I.outbox_seq', current_schema()));
END $install$;

-- SHA-256 gives the same partition on every version and processor, which hashtext does not promise.
CREATE FUNCTION outbox_partition(aggregatetype text, aggregateid text) RETURNS smallint
LANGUAGE sql STABLE PARALLEL SAFE
RETURN get_byte(sha256(convert_to(aggregatetype || ' ' || aggregateid, 'UTF8')), 0) % 64;

REVOKE ALL ON FUNCTION outbox_repair_sequences(), outbox_renumber(), outbox_stamp() FROM PUBLIC;

CREATE TRIGGER outbox_renumber BEFORE INSERT ON outbox
    FOR EACH ROW WHEN (NEW.seq < 4294967296) EXECUTE FUNCTION outbox_renumber();

CREATE CONSTRAINT TRIGGER outbox_stamp AFTER INSERT ON outbox
    DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION outbox_stamp();

INSERT INTO outbox_migrations (version) VALUES (1);
