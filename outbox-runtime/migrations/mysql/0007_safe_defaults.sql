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
    topic     varbinary(249) NOT NULL,
    cluster   varbinary(249) NOT NULL,
    used      integer        NOT NULL,
    available integer        NOT NULL,
    PRIMARY KEY (topic, cluster)
) ENGINE = InnoDB;

-- The destinations that have an event which another has rejected, so that a retry leaves them out.
CREATE TABLE IF NOT EXISTS outbox_confirmed (
    seq         bigint          NOT NULL,
    id          varbinary(36)   NOT NULL,
    destination varbinary(32)   NOT NULL,
    name        varbinary(1010) NOT NULL,
    PRIMARY KEY (seq, id, destination)
) ENGINE = InnoDB;

-- Where the relay delivers, as JSON. It is null for a relay from before this migration. MySQL lacks IF NOT EXISTS here.
SET @outbox_change = (
    SELECT if(count(*) > 0, 'DO 0', 'ALTER TABLE outbox_relays ADD COLUMN destination text') FROM information_schema.columns
    WHERE table_schema = database() AND table_name = 'outbox_relays' AND column_name = 'destination');
PREPARE outbox_change FROM @outbox_change; EXECUTE outbox_change; DEALLOCATE PREPARE outbox_change;

-- The types of event that a consumer's name has read, has given up, or has met and skipped.
CREATE TABLE IF NOT EXISTS outbox_inbox_types (
    consumer      varbinary(200) NOT NULL,
    aggregatetype varchar(300) NOT NULL,
    type          varchar(300) NOT NULL,
    state         varchar(300) NOT NULL CHECK (state IN ('read', 'ignored', 'skipped')),
    skipped       bigint NOT NULL DEFAULT 0,
    -- For how many seconds the claims of a type that is read are kept.
    kept_for      bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (consumer, aggregatetype, type)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- How far a consumer has come in a Kafka partition or a NATS stream.
CREATE TABLE IF NOT EXISTS outbox_inbox_positions (
    consumer varbinary(200) NOT NULL,
    source   varchar(300) NOT NULL,
    -- Every earlier message is claimed or skipped. It is -1 once an operator has accepted a gap.
    position bigint NOT NULL,
    -- Tells this source from one that was made anew under its name.
    identity varchar(300) NOT NULL,
    -- Why the consumer has stopped here, if it has.
    gap      varchar(1000) NOT NULL DEFAULT '',
    PRIMARY KEY (consumer, source)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- Tells a duplicate from another event with the same id. A claim without one matches any event. It is 0 until the
-- handler has finished, so a claim that the handler's DDL has committed does not count.
SET @outbox_change = (
    SELECT if(count(*) > 0, 'DO 0', 'ALTER TABLE outbox_inbox ADD COLUMN digest bigint') FROM information_schema.columns
    WHERE table_schema = database() AND table_name = 'outbox_inbox' AND column_name = 'digest');
PREPARE outbox_change FROM @outbox_change; EXECUTE outbox_change; DEALLOCATE PREPARE outbox_change;

-- The upper half of the epoch tells a relay whether these are still the tables that it has read.
UPDATE outbox_epoch SET epoch = epoch + (crc32(uuid()) >> 2 << 32) WHERE single = true AND epoch >> 32 = 0;

INSERT IGNORE INTO outbox_additive_migrations (version) VALUES (7);
