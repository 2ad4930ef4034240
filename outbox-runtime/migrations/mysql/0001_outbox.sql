-- The outbox, the relay's tables and the inbox. Each statement commits by itself, so each can be run again.
-- Times are in UTC. What is compared is binary, since no collation of both servers tells trailing spaces apart.
CREATE TABLE IF NOT EXISTS outbox_migrations (
    version    integer     PRIMARY KEY,
    applied_at datetime(6) NOT NULL DEFAULT (utc_timestamp(6))
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- Each column is wider than its check allows, so that a value which an empty sql_mode has cut is still refused.
CREATE TABLE IF NOT EXISTS outbox (
    id            varchar(37)   NOT NULL DEFAULT (uuid()),
    aggregatetype varchar(201)  NOT NULL,
    aggregateid   varchar(1025) NOT NULL,
    type          varchar(201)  NOT NULL,
    version       bigint        NOT NULL,
    -- Not json, which sorts keys and rewrites numbers.
    payload       longtext      NOT NULL,
    occurred_at   datetime(6)   NOT NULL DEFAULT (utc_timestamp(6)),
    headers       mediumtext    NOT NULL DEFAULT ('{}'),
    enqueued_at   datetime(6)   NOT NULL DEFAULT (utc_timestamp(6)),
    -- `enqueue` has checked its JSON, which may nest deeper than json_valid reads. Others leave this out.
    is_checked    boolean       NOT NULL DEFAULT false,
    key_partition smallint      AS (crc32(concat(aggregatetype, '/', aggregateid)) % 64) STORED,
    seq           bigint        NOT NULL AUTO_INCREMENT PRIMARY KEY,
    CONSTRAINT outbox_id_is_a_uuid
        CHECK (if(is_checked, true, length(id) = 36 AND id REGEXP '^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}') = 1),
    CONSTRAINT outbox_aggregatetype_is_a_topic_name
        CHECK (if(is_checked, true, length(aggregatetype) <= 200 AND aggregatetype NOT REGEXP '[^A-Za-z0-9_.-]'
                                    AND instr(concat('.', aggregatetype, '.'), '..') = 0) = 1),
    CONSTRAINT outbox_aggregateid_has_1_to_1024_bytes CHECK (length(aggregateid) BETWEEN 1 AND 1024),
    CONSTRAINT outbox_type_has_1_to_200_bytes CHECK (length(type) BETWEEN 1 AND 200),
    CONSTRAINT outbox_version_is_positive CHECK (version BETWEEN 1 AND 2147483647),
    CONSTRAINT outbox_payload_is_json CHECK (if(is_checked, true, json_valid(payload)) = 1),
    CONSTRAINT outbox_occurred_at_is_a_time
        CHECK (year(occurred_at) > 0 AND month(occurred_at) > 0 AND dayofmonth(occurred_at) > 0),
    -- Escaped backslashes and quotes are taken out first. They are in hex, which every sql_mode reads alike.
    CONSTRAINT outbox_headers_is_an_object_of_strings
        CHECK (if(is_checked, true, json_valid(headers) AND
            replace(replace(headers, convert(unhex('5c5c') USING utf8mb4), ''), convert(unhex('5c22') USING utf8mb4), '')
            REGEXP '^[[:space:]]*[{]([[:space:]]*"[^"]*"[[:space:]]*:[[:space:]]*"[^"]*"[[:space:]]*,?)*[[:space:]]*[}]') = 1)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- Events that the relay passes over: a rejected one has a reason, and one that waits behind it has none.
CREATE TABLE IF NOT EXISTS outbox_parked (
    seq           bigint          PRIMARY KEY,
    -- A number may be given out again, as after TRUNCATE.
    id            varchar(37)     NOT NULL,
    position      bigint          NOT NULL,
    aggregatetype varbinary(200)  NOT NULL,
    aggregateid   varbinary(1024) NOT NULL,
    blocks_key    boolean         NOT NULL DEFAULT false,
    reason        mediumtext,
    parked_at     datetime(6)     NOT NULL DEFAULT (utc_timestamp(6)),
    INDEX outbox_parked_blockers (blocks_key, aggregatetype, aggregateid, position)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- One row. It rises when parked events are let go, and its lock orders changes to outbox_parked.
CREATE TABLE IF NOT EXISTS outbox_epoch (
    single boolean PRIMARY KEY DEFAULT true,
    epoch  bigint  NOT NULL
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;
INSERT IGNORE INTO outbox_epoch (epoch) VALUES (0);

CREATE TABLE IF NOT EXISTS outbox_relays (
    id         varchar(36) PRIMARY KEY,
    name       text        NOT NULL,
    -- A bit for each partition that it holds.
    partitions bigint      NOT NULL,
    lease_ms   bigint      NOT NULL,
    standby    boolean     NOT NULL,
    renewed_at datetime(6) NOT NULL,
    trouble    mediumtext
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- One row. Its lock orders changes to outbox_relays.
CREATE TABLE IF NOT EXISTS outbox_relays_lock (
    single boolean PRIMARY KEY
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;
INSERT IGNORE INTO outbox_relays_lock (single) VALUES (true);

CREATE TABLE IF NOT EXISTS outbox_discarded (
    id            varchar(36)   NOT NULL,
    aggregatetype varchar(200)  NOT NULL,
    aggregateid   varchar(1024) NOT NULL,
    type          varchar(200)  NOT NULL,
    version       integer       NOT NULL,
    payload       longtext      NOT NULL,
    occurred_at   datetime(6)   NOT NULL,
    headers       mediumtext    NOT NULL,
    error         mediumtext    NOT NULL,
    reason        mediumtext    NOT NULL,
    discarded_at  datetime(6)   NOT NULL DEFAULT (utc_timestamp(6)),
    copy_id       bigint        NOT NULL AUTO_INCREMENT PRIMARY KEY
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- Copies of delivered events, from relays that are told to retain them.
CREATE TABLE IF NOT EXISTS outbox_retained (
    position      bigint        NOT NULL AUTO_INCREMENT PRIMARY KEY,
    id            varchar(36)   NOT NULL,
    aggregatetype varchar(200)  NOT NULL,
    aggregateid   varchar(1024) NOT NULL,
    type          varchar(200)  NOT NULL,
    version       integer       NOT NULL,
    payload       longtext      NOT NULL,
    occurred_at   datetime(6)   NOT NULL,
    headers       mediumtext    NOT NULL,
    delivered_at  datetime(6)   NOT NULL DEFAULT (utc_timestamp(6)),
    expires_at    datetime(6)   NOT NULL,
    INDEX outbox_retained_by_expiry (expires_at)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- When each version was last delivered: a broker may hold it long after the outbox is empty.
CREATE TABLE IF NOT EXISTS outbox_published (
    type         varbinary(200) NOT NULL,
    version      integer        NOT NULL,
    published_at datetime(6)    NOT NULL DEFAULT (utc_timestamp(6)),
    PRIMARY KEY (type, version)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS outbox_inbox (
    consumer   varbinary(1024) NOT NULL,
    event_id   varchar(36)     NOT NULL,
    claimed_at datetime(6)     NOT NULL DEFAULT (utc_timestamp(6)),
    -- A consumer's transaction knows its own claims by this. Others leave it out.
    claimed_by binary(16),
    PRIMARY KEY (consumer, event_id),
    INDEX outbox_inbox_by_age (consumer, claimed_at)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

INSERT IGNORE INTO outbox_migrations (version) VALUES (1);
