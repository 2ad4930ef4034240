-- What relays and consumers must remember to be right by default. Run this file in one transaction.
SET LOCAL lock_timeout = '5s';

-- Where the relay delivers, as JSON. It is null for a relay from before this migration.
ALTER TABLE outbox_relays ADD COLUMN destination text;

-- A table that a publication includes cannot be deleted from without a primary key.
ALTER TABLE outbox_inbox_discarded ADD COLUMN copy_id uuid PRIMARY KEY DEFAULT gen_random_uuid();

-- Tells a duplicate from another event with the same id. A claim without one matches any event.
ALTER TABLE outbox_inbox ADD COLUMN digest bigint;

-- The tables share the schema and the owner of outbox_migrations, whoever runs this and whatever their search path.
DO $install$
DECLARE
    base record;
    heir record;
BEGIN
    SELECT relnamespace, relowner INTO base FROM pg_class WHERE oid = 'outbox_migrations'::regclass;
    EXECUTE format($sql$
        -- Keys are hashed over a Kafka topic's first `used` partitions, so they stay in place when the topic grows.
        CREATE TABLE %1$s.outbox_topics (
            topic     text    NOT NULL,
            cluster   text    NOT NULL,
            used      integer NOT NULL,
            available integer NOT NULL,
            PRIMARY KEY (topic, cluster)
        );
        ALTER TABLE %1$s.outbox_topics OWNER TO %2$s;

        -- The destinations that have an event which another has rejected, so that a retry leaves them out.
        CREATE TABLE %1$s.outbox_confirmed (
            seq         bigint NOT NULL,
            id          text   NOT NULL,
            destination text   NOT NULL,
            name        text   NOT NULL,
            PRIMARY KEY (seq, id, destination)
        );
        ALTER TABLE %1$s.outbox_confirmed OWNER TO %2$s;

        -- The types of event that a consumer's name has read, has given up, or has met and skipped.
        CREATE TABLE %1$s.outbox_inbox_types (
            consumer      text   NOT NULL,
            aggregatetype text   NOT NULL,
            type          text   NOT NULL,
            state         text   NOT NULL CHECK (state IN ('read', 'ignored', 'skipped')),
            skipped       bigint NOT NULL DEFAULT 0,
            -- For how many seconds the claims of a type that is read are kept.
            kept_for      bigint NOT NULL DEFAULT 0,
            PRIMARY KEY (consumer, aggregatetype, type)
        );
        ALTER TABLE %1$s.outbox_inbox_types OWNER TO %2$s;

        -- How far a consumer has come in a Kafka partition or a NATS stream.
        CREATE TABLE %1$s.outbox_inbox_positions (
            consumer text   NOT NULL,
            source   text   NOT NULL,
            -- Every earlier message is claimed or skipped. It is -1 once an operator has accepted a gap.
            position bigint NOT NULL,
            -- Tells this source from one that was made anew under its name.
            identity text   NOT NULL,
            -- Why the consumer has stopped here, if it has.
            gap      text   NOT NULL DEFAULT '',
            PRIMARY KEY (consumer, source)
        );
        ALTER TABLE %1$s.outbox_inbox_positions OWNER TO %2$s;

        -- A key that this database's key store holds, and that no other does.
        CREATE TABLE %1$s.outbox_key_store (key_id text PRIMARY KEY);
        ALTER TABLE %1$s.outbox_key_store OWNER TO %2$s;

        -- These keys count as destroyed, whatever a key store says after a restore.
        CREATE TABLE %1$s.outbox_shredded (key_id text PRIMARY KEY, subject text NOT NULL);
        CREATE INDEX outbox_shredded_by_subject ON %1$s.outbox_shredded (subject);
        ALTER TABLE %1$s.outbox_shredded OWNER TO %2$s;
        GRANT SELECT (key_id) ON %1$s.outbox_shredded, %1$s.outbox_key_store TO PUBLIC;
        GRANT SELECT ON %1$s.outbox_topics, %1$s.outbox_confirmed, %1$s.outbox_inbox_types, %1$s.outbox_inbox_positions TO PUBLIC;
    $sql$, base.relnamespace::regnamespace, base.relowner::regrole);

    -- A role that does a job today gets the tables that the job needs from now on.
    FOR heir IN
        SELECT DISTINCT new_table, privileges, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
        FROM (VALUES ('outbox_published', 'outbox_topics', 'INSERT, UPDATE'),
                     ('outbox_published', 'outbox_confirmed', 'INSERT, DELETE'),
                     ('outbox_inbox_parked', 'outbox_inbox_types', 'INSERT, UPDATE'),
                     ('outbox_inbox_parked', 'outbox_inbox_positions', 'INSERT, UPDATE'),
                     ('outbox_events', 'outbox_key_store', 'INSERT'),
                     ('outbox_keys', 'outbox_key_store', 'INSERT'),
                     ('outbox_events', 'outbox_shredded', 'SELECT, INSERT, UPDATE (subject)'),
                     ('outbox_snapshots', 'outbox_snapshots', 'DELETE')) AS jobs (old_table, new_table, privileges)
        JOIN pg_class ON oid = old_table::regclass, aclexplode(relacl) WHERE privilege_type = 'INSERT'
    LOOP
        EXECUTE format('GRANT %s ON %s.%I TO %s', heir.privileges, base.relnamespace::regnamespace, heir.new_table, heir.role);
    END LOOP;
END $install$;

INSERT INTO outbox_additive_migrations (version) VALUES (7);
