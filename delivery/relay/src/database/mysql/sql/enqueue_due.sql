-- One relay at a time keeps the order. A row that is being cancelled is passed over.
SELECT count(*) INTO @outbox_locked FROM outbox_scheduled_lock FOR UPDATE SKIP LOCKED;
SELECT coalesce(json_arrayagg(id), '[]') INTO @outbox_due FROM (
    SELECT id FROM outbox_scheduled FORCE INDEX (outbox_scheduled_by_due_at)
    WHERE @outbox_locked = 1 AND due_at <= utc_timestamp(6) ORDER BY due_at, seq LIMIT {limit} FOR UPDATE SKIP LOCKED
) AS due;

-- With 2 the triggers lock no key, so this waits for no writer and deadlocks with none.
INSERT INTO outbox ({EVENT_COLUMNS}, is_checked)
SELECT {EVENT_COLUMNS}, 2 FROM json_table(@outbox_due, '$[*]' COLUMNS (due_id varchar(37) CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci PATH '$')) AS due
STRAIGHT_JOIN outbox_scheduled FORCE INDEX (PRIMARY) ON id = due_id ORDER BY due_at, seq;

DELETE outbox_scheduled FROM json_table(@outbox_due, '$[*]' COLUMNS (due_id varchar(37) CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci PATH '$')) AS due
STRAIGHT_JOIN outbox_scheduled FORCE INDEX (PRIMARY) ON id = due_id;
SELECT row_count()
