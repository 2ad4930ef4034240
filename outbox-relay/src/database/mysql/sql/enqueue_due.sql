-- One relay at a time keeps the order. A row that is being cancelled is passed over.
SELECT count(*) INTO @outbox_locked FROM outbox_scheduled_lock FOR UPDATE SKIP LOCKED;
SELECT coalesce(json_arrayagg(seq), '[]') INTO @outbox_due FROM (
    SELECT seq FROM outbox_scheduled FORCE INDEX (outbox_scheduled_by_due_at)
    WHERE @outbox_locked = 1 AND due_at <= utc_timestamp(6) ORDER BY due_at, seq LIMIT {limit} FOR UPDATE SKIP LOCKED
) AS due;

INSERT INTO outbox ({EVENT_COLUMNS}, is_checked)
SELECT {EVENT_COLUMNS}, true FROM json_table(@outbox_due, '$[*]' COLUMNS (place bigint PATH '$')) AS due
STRAIGHT_JOIN outbox_scheduled FORCE INDEX (PRIMARY) ON seq = place ORDER BY due_at, seq;

DELETE outbox_scheduled FROM json_table(@outbox_due, '$[*]' COLUMNS (place bigint PATH '$')) AS due
STRAIGHT_JOIN outbox_scheduled FORCE INDEX (PRIMARY) ON seq = place;
SELECT row_count()
