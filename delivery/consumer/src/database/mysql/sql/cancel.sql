UPDATE (SELECT CAST(? AS char(200)) AS name) AS given
STRAIGHT_JOIN json_table(?, '$[*]' COLUMNS (id varchar(36) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$')) AS ids
STRAIGHT_JOIN outbox_inbox_parked FORCE INDEX (outbox_inbox_parked_by_id) ON consumer = name AND event_id = ids.id
SET crashes = crashes - 1, due_at = utc_timestamp(6)
WHERE crashes > 0 AND due_at IS NOT NULL
