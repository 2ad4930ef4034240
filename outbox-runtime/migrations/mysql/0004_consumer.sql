-- What a consumer has taken from its broker and not handled yet.
CREATE TABLE IF NOT EXISTS outbox_inbox_parked (
    seq           bigint          NOT NULL AUTO_INCREMENT PRIMARY KEY,
    consumer      varbinary(1024) NOT NULL,
    event_id      varchar(36)     NOT NULL,
    -- Equal for the events of one aggregate and key. Only the first row of each is ever tried.
    key_hash      varchar(64)     NOT NULL,
    aggregatetype mediumtext      NOT NULL,
    aggregateid   longblob        NOT NULL,
    type          mediumtext      NOT NULL,
    version       bigint          NOT NULL,
    state         varchar(8)      NOT NULL CHECK (state IN ('waiting', 'retrying', 'parked', 'newer')),
    attempts      integer         NOT NULL,
    -- Raised before the handler runs and cleared after it, so that it counts the ends of the process.
    crashes       integer         NOT NULL,
    -- Null while it waits for an operator, or for a newer build.
    due_at        datetime(6),
    parked_at     datetime(6)     NOT NULL DEFAULT (utc_timestamp(6)),
    error         longblob        NOT NULL,
    -- A JSON array of names and values.
    headers       longblob        NOT NULL,
    payload       longblob        NOT NULL,
    UNIQUE outbox_inbox_parked_by_id (consumer, event_id),
    INDEX outbox_inbox_parked_by_key (consumer, key_hash, seq)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS outbox_inbox_discarded (
    consumer      varbinary(1024) NOT NULL,
    event_id      varchar(36)     NOT NULL,
    aggregatetype mediumtext      NOT NULL,
    aggregateid   longblob        NOT NULL,
    type          mediumtext      NOT NULL,
    version       bigint          NOT NULL,
    headers       longblob        NOT NULL,
    payload       longblob        NOT NULL,
    error         longblob        NOT NULL,
    reason        mediumtext      NOT NULL,
    discarded_at  datetime(6)     NOT NULL DEFAULT (utc_timestamp(6)),
    copy_id       bigint          NOT NULL AUTO_INCREMENT PRIMARY KEY
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- The instance that reads, where a broker cannot share the keys out.
CREATE TABLE IF NOT EXISTS outbox_inbox_leases (
    consumer   varbinary(1024) PRIMARY KEY,
    holder     varchar(255)    NOT NULL,
    expires_at datetime(6)     NOT NULL
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

INSERT IGNORE INTO outbox_additive_migrations (version) VALUES (4);
