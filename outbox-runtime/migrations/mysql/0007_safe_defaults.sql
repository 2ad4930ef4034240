-- What writers, relays and consumers must remember to be right by default.

-- A writer holds its key's row until it commits, so a key's events take their numbers in commit order. A relay deletes
-- the rows that nobody has locked of late.
CREATE TABLE IF NOT EXISTS outbox_key_locks (
    -- The start of the SHA-256 of the aggregate, a slash and the key.
    key_hash      binary(16)  PRIMARY KEY,
    locked_at     datetime(6) NOT NULL DEFAULT (utc_timestamp(6)),
    -- These two belong to the trigger outbox_key_order.
    last_seq      bigint,
    was_overtaken boolean,
    CONSTRAINT outbox_insert_was_overtaken_on_a_key_so_run_it_again CHECK (was_overtaken IS NOT TRUE)
) ENGINE = InnoDB;

-- A writer that may only insert can see this comment, and no other sign of this migration.
ALTER TABLE outbox ALTER COLUMN is_checked SET DEFAULT false, COMMENT 'Writers lock their keys in outbox_key_locks';

-- Keys are hashed over a Kafka topic's first `used` partitions, so they stay in place when the topic grows.
CREATE TABLE IF NOT EXISTS outbox_topics (
    topic     varbinary(249) PRIMARY KEY,
    used      integer        NOT NULL,
    available integer        NOT NULL
) ENGINE = InnoDB;

-- Where the relay delivers, as JSON. It is null for a relay from before this migration. MySQL lacks IF NOT EXISTS here.
SET @outbox_change = (
    SELECT if(count(*) > 0, 'DO 0', 'ALTER TABLE outbox_relays ADD COLUMN destination text') FROM information_schema.columns
    WHERE table_schema = database() AND table_name = 'outbox_relays' AND column_name = 'destination');
PREPARE outbox_change FROM @outbox_change; EXECUTE outbox_change; DEALLOCATE PREPARE outbox_change;

-- The upper half of the epoch tells a relay whether these are still the tables that it has read.
UPDATE outbox_epoch SET epoch = epoch + (crc32(uuid()) >> 2 << 32) WHERE single = true AND epoch >> 32 = 0;

INSERT IGNORE INTO outbox_additive_migrations (version) VALUES (7);
