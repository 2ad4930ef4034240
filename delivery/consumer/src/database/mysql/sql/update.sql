UPDATE (SELECT CAST(? AS char(200)) AS name, CAST(? AS char(36) CHARACTER SET utf8mb4) COLLATE utf8mb4_bin AS id) AS given
STRAIGHT_JOIN json_table(?, '$' COLUMNS (
    new_state varchar(8) PATH '$.state',
    new_error longtext PATH '$.error',
    new_attempts integer PATH '$.attempts',
    new_crashes integer PATH '$.crashes',
    due_in varchar(32) PATH '$.due_in')) AS standing
STRAIGHT_JOIN outbox_inbox_parked FORCE INDEX (outbox_inbox_parked_by_id) ON consumer = name AND event_id = given.id
SET state = new_state, error = unhex(new_error), attempts = new_attempts, crashes = new_crashes,
    due_at = utc_timestamp(6) + INTERVAL CAST(nullif(due_in, 'null') AS decimal(20, 3)) * 1000000 MICROSECOND
