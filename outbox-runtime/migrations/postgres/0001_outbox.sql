-- The outbox, its commit-order stamp, the relay's tables and the inbox. Run this file in one transaction.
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
    enqueued_at   timestamptz NOT NULL DEFAULT statement_timestamp(),
    -- outbox_partition of the row. `enqueue` gives it, and so says that it has checked the row. Others leave it out.
    key_partition smallint,
    seq           bigint      GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME outbox_seq) PRIMARY KEY
);

-- One row for each committed event, in commit order. No foreign key, so that a writer may insert
-- an event and delete it in one transaction.
CREATE TABLE outbox_queue (
    position  bigint   PRIMARY KEY,
    seq       bigint   NOT NULL,
    -- Of the payload and the headers, so that a relay can bound a batch without reading them.
    size      integer  NOT NULL,
    partition smallint NOT NULL
);
CREATE SEQUENCE outbox_position OWNED BY outbox_queue.position;

-- Events that have left the queue undelivered: a rejected one has a reason, and one that waits behind it has none.
CREATE TABLE outbox_parked (
    seq           bigint      PRIMARY KEY,
    position      bigint      NOT NULL,
    aggregatetype text        NOT NULL,
    aggregateid   text        NOT NULL,
    blocks_key    boolean     NOT NULL DEFAULT false,
    reason        text,
    parked_at     timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX outbox_parked_blockers ON outbox_parked (aggregatetype, aggregateid, position) WHERE blocks_key;
CREATE INDEX outbox_parked_dead ON outbox_parked (position) WHERE reason IS NOT NULL;

-- One row. It rises when events return to the queue, and its lock orders changes to outbox_parked.
CREATE TABLE outbox_epoch (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    epoch  bigint  NOT NULL
);
INSERT INTO outbox_epoch (epoch) VALUES (0);

CREATE TABLE outbox_relays (
    id         text        PRIMARY KEY,
    name       text        NOT NULL,
    -- A bit for each partition that it holds.
    partitions bigint      NOT NULL,
    lease_ms   bigint      NOT NULL,
    standby    boolean     NOT NULL,
    renewed_at timestamptz NOT NULL,
    trouble    text
);

CREATE TABLE outbox_discarded (
    id            uuid        NOT NULL,
    aggregatetype text        NOT NULL,
    aggregateid   text        NOT NULL,
    type          text        NOT NULL,
    version       integer     NOT NULL,
    payload       json        NOT NULL,
    occurred_at   timestamptz NOT NULL,
    headers       jsonb       NOT NULL,
    error         text        NOT NULL,
    reason        text        NOT NULL,
    discarded_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    copy_id       uuid        PRIMARY KEY DEFAULT gen_random_uuid()
);

-- Copies of delivered events, from relays that are told to retain them.
CREATE TABLE outbox_retained (
    position      bigint      PRIMARY KEY,
    id            uuid        NOT NULL,
    aggregatetype text        NOT NULL,
    aggregateid   text        NOT NULL,
    type          text        NOT NULL,
    version       integer     NOT NULL,
    payload       json        NOT NULL,
    occurred_at   timestamptz NOT NULL,
    headers       jsonb       NOT NULL,
    expires_at    timestamptz NOT NULL
);
CREATE INDEX outbox_retained_by_expiry ON outbox_retained (expires_at);

-- When each version was last delivered: a broker may hold it long after the outbox is empty.
CREATE TABLE outbox_published (
    type         text        NOT NULL,
    version      integer     NOT NULL,
    published_at timestamptz NOT NULL,
    PRIMARY KEY (type, version)
);

CREATE TABLE outbox_inbox (
    consumer   text        NOT NULL,
    event_id   uuid        NOT NULL,
    claimed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (consumer, event_id)
);
CREATE INDEX outbox_inbox_by_age ON outbox_inbox (consumer, claimed_at);

-- Both sequences start at 2^32 through setval, which a copy of the schema alone does not carry.
-- So a lower value shows a reset, as after an upgrade by logical replication.
SELECT setval('outbox_seq', 4294967296), setval('outbox_position', 4294967296);

-- The functions name their schema, or the search path of a writer would choose the queue.
DO $install$
BEGIN
    EXECUTE format($sql$
        -- It changes nothing unless a sequence was reset, so anyone may call it.
        CREATE FUNCTION %1$I.outbox_repair_sequences() RETURNS void
        LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $body$
        DECLARE
            -- Above the numbers of events that are long delivered, which a broker may remember.
            clock bigint := greatest(4294967296, extract(epoch FROM clock_timestamp()) * 1000000);
        BEGIN
            PERFORM pg_advisory_xact_lock(%2$L::regclass::oid::bigint);
            IF nextval(%2$L) < 4294967296 THEN
                PERFORM setval(%2$L, greatest(clock, (SELECT max(position) FROM %1$I.outbox_queue),
                                              (SELECT max(position) FROM %1$I.outbox_parked)));
            END IF;
            IF nextval(%3$L) < 4294967296 THEN
                PERFORM setval(%3$L, greatest(clock, (SELECT max(seq) FROM %1$I.outbox),
                                              (SELECT max(seq) FROM %1$I.outbox_queue)));
            END IF;
            -- Leaving the block by an error frees the lock now, not at commit. setval is never undone.
            RAISE SQLSTATE 'OB001';
        EXCEPTION WHEN SQLSTATE 'OB001' THEN
            RETURN;
        END $body$;

        CREATE FUNCTION %1$I.outbox_renumber() RETURNS bigint
        LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $body$
        BEGIN
            PERFORM %1$I.outbox_repair_sequences();
            RETURN nextval(%3$L);
        END $body$;

        -- Not CHECK constraints, which are parsed again for each statement and cost as much as the insert itself.
        CREATE FUNCTION %1$I.outbox_check() RETURNS trigger LANGUAGE plpgsql AS $body$
        DECLARE
            broken text := CASE
                WHEN ltrim(NEW.aggregatetype, 'abcdefghijklmnopqrstuvwxyz_-.ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789') <> ''
                     OR strpos('.' || NEW.aggregatetype || '.', '..') > 0 OR octet_length(NEW.aggregatetype) > 200
                    THEN 'outbox_aggregatetype_is_a_topic_name'
                WHEN octet_length(NEW.aggregateid) NOT BETWEEN 1 AND 1024 THEN 'outbox_aggregateid_has_1_to_1024_bytes'
                WHEN octet_length(NEW.type) NOT BETWEEN 1 AND 200 THEN 'outbox_type_has_1_to_200_bytes'
                WHEN NEW.version < 1 THEN 'outbox_version_is_positive'
                WHEN NEW.occurred_at < '0001-01-01 00:00Z' OR NEW.occurred_at >= '10000-01-01 00:00Z'
                    THEN 'outbox_occurred_at_is_in_years_1_to_9999'
                WHEN NEW.headers <> '{}' AND (jsonb_typeof(NEW.headers) <> 'object'
                                              OR NEW.headers @? 'strict $.* ? (@.type() != "string")')
                    THEN 'outbox_headers_is_an_object_of_strings'
            END;
        BEGIN
            IF broken IS NOT NULL THEN
                RAISE check_violation USING CONSTRAINT = broken, TABLE = 'outbox',
                    MESSAGE = 'new row for relation "outbox" violates check constraint "' || broken || '"';
            END IF;
            NEW.key_partition := %1$I.outbox_partition(NEW.aggregatetype, NEW.aggregateid);
            IF NEW.seq < 4294967296 THEN
                NEW.seq := %1$I.outbox_renumber();
            END IF;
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
            INSERT INTO %1$I.outbox_queue (position, seq, size, partition)
            VALUES (stamp, NEW.seq, octet_length(NEW.payload::text) + octet_length(NEW.headers::text),
                    NEW.key_partition & 63::smallint);
            RETURN NULL;
        END $body$;
    $sql$, current_schema(), format('%I.outbox_position', current_schema()), format('%I.outbox_seq', current_schema()));
END $install$;

-- SHA-256 gives the same partition on every version and processor, which hashtext does not promise.
CREATE FUNCTION outbox_partition(aggregatetype text, aggregateid text) RETURNS smallint
LANGUAGE sql STABLE PARALLEL SAFE
RETURN get_byte(sha256(convert_to(aggregatetype || ' ' || aggregateid, 'UTF8')), 0) % 64;

REVOKE ALL ON FUNCTION outbox_stamp() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION outbox_repair_sequences(), outbox_renumber(), outbox_partition(text, text) TO PUBLIC;

CREATE TRIGGER outbox_check BEFORE INSERT ON outbox FOR EACH ROW
    WHEN (NEW.key_partition IS NULL OR NEW.seq < 4294967296) EXECUTE FUNCTION outbox_check();
CREATE TRIGGER outbox_check_update BEFORE UPDATE ON outbox FOR EACH ROW EXECUTE FUNCTION outbox_check();
ALTER TABLE outbox ENABLE ALWAYS TRIGGER outbox_check, ENABLE ALWAYS TRIGGER outbox_check_update;

CREATE CONSTRAINT TRIGGER outbox_stamp AFTER INSERT ON outbox
    DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION outbox_stamp();

INSERT INTO outbox_migrations (version) VALUES (1);
