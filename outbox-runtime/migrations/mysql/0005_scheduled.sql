-- Events that wait for their time.
-- The table has every check of the one that its rows go to, so none can hold up the others when it is due.
CREATE TABLE IF NOT EXISTS outbox_scheduled (
    -- Through any other index, a cancel would deadlock with a relay.
    id            varchar(37)   COLLATE utf8mb4_general_ci NOT NULL DEFAULT (uuid()) PRIMARY KEY,
    aggregatetype varchar(201)  NOT NULL,
    aggregateid   varchar(1025) NOT NULL,
    type          varchar(201)  NOT NULL,
    version       bigint        NOT NULL,
    payload       longtext      NOT NULL,
    occurred_at   datetime(6)   NOT NULL DEFAULT (utc_timestamp(6)),
    headers       mediumtext    NOT NULL DEFAULT ('{}'),
    due_at        datetime(6)   NOT NULL,
    scheduled_at  datetime(6)   NOT NULL DEFAULT (utc_timestamp(6)),
    -- `schedule` has checked its JSON, which may nest deeper than json_valid reads. Others leave this out.
    is_checked    boolean       NOT NULL DEFAULT false,
    seq           bigint        NOT NULL AUTO_INCREMENT UNIQUE,
    INDEX outbox_scheduled_by_due_at (due_at, seq),
    CONSTRAINT outbox_scheduled_due_at_is_a_time CHECK (year(due_at) > 0 AND month(due_at) > 0 AND dayofmonth(due_at) > 0),
    CONSTRAINT outbox_scheduled_id_is_a_uuid
        CHECK (if(is_checked, true, length(id) = 36 AND id REGEXP '^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}') = 1),
    CONSTRAINT outbox_scheduled_aggregatetype_is_a_topic_name
        CHECK (if(is_checked, true, length(aggregatetype) <= 200 AND aggregatetype NOT REGEXP '[^A-Za-z0-9_.-]'
                                    AND instr(concat('.', aggregatetype, '.'), '..') = 0) = 1),
    CONSTRAINT outbox_scheduled_aggregateid_has_1_to_1024_bytes CHECK (length(aggregateid) BETWEEN 1 AND 1024),
    CONSTRAINT outbox_scheduled_type_has_1_to_200_bytes CHECK (length(type) BETWEEN 1 AND 200),
    CONSTRAINT outbox_scheduled_version_is_positive CHECK (version BETWEEN 1 AND 2147483647),
    CONSTRAINT outbox_scheduled_payload_is_json CHECK (if(is_checked, true, json_valid(payload)) = 1),
    CONSTRAINT outbox_scheduled_occurred_at_is_a_time
        CHECK (year(occurred_at) > 0 AND month(occurred_at) > 0 AND dayofmonth(occurred_at) > 0),
    -- Escaped backslashes and quotes are taken out first. They are in hex, which every sql_mode reads alike.
    CONSTRAINT outbox_scheduled_headers_is_an_object_of_strings
        CHECK (if(is_checked, true, json_valid(headers) AND
            replace(replace(headers, convert(unhex('5c5c') USING utf8mb4), ''), convert(unhex('5c22') USING utf8mb4), '')
            REGEXP '^[[:space:]]*[{]([[:space:]]*"[^"]*"[[:space:]]*:[[:space:]]*"[^"]*"[[:space:]]*,?)*[[:space:]]*[}]') = 1)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

-- One row. Its lock lets one relay at a time move what is due.
CREATE TABLE IF NOT EXISTS outbox_scheduled_lock (
    single boolean PRIMARY KEY
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;
INSERT IGNORE INTO outbox_scheduled_lock (single) VALUES (true);

INSERT IGNORE INTO outbox_additive_migrations (version) VALUES (5);
