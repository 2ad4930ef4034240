-- The history of the migrations that older code survives.
CREATE TABLE IF NOT EXISTS outbox_additive_migrations (
    version    integer     PRIMARY KEY,
    applied_at datetime(6) NOT NULL DEFAULT (utc_timestamp(6))
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

INSERT IGNORE INTO outbox_additive_migrations (version) VALUES (3);
