-- name: prune_key_locks (mysql)
-- A busy key keeps its row: writers that wait for a new row deadlock if its first writer rolls back.
SELECT coalesce(json_arrayagg(hex(key_hash)), '[]') INTO @outbox_idle FROM (
    SELECT key_hash FROM outbox_key_locks WHERE locked_at < utc_timestamp(6) - INTERVAL 10 SECOND
    LIMIT {limit} FOR UPDATE SKIP LOCKED
) AS idle;
DELETE outbox_key_locks FROM json_table(@outbox_idle, '$[*]' COLUMNS (name varchar(32) PATH '$')) AS idle
STRAIGHT_JOIN outbox_key_locks FORCE INDEX (PRIMARY) ON key_hash = unhex(name);
SELECT row_count() = {limit}
