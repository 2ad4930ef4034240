UPDATE (SELECT CAST(? AS char(200)) AS name) AS given
STRAIGHT_JOIN json_table(?, '$[*]' COLUMNS (id varchar(36) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$')) AS ids
STRAIGHT_JOIN outbox_inbox_parked FORCE INDEX (outbox_inbox_parked_by_id) ON consumer = name AND event_id = ids.id
SET crashes = crashes + 1, due_at = utc_timestamp(6) + INTERVAL CAST(? AS decimal(20, 3)) * 1000000 MICROSECOND,
    state = if(state = 'newer', 'waiting', state)
