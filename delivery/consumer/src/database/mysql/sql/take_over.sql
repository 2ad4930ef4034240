-- Claims that a handler's DDL has committed, and whose session has given up.
UPDATE (SELECT CAST(? AS char(200)) AS name, CAST(? AS char(32)) AS token) AS given
STRAIGHT_JOIN json_table(?, '$[*]' COLUMNS (id varchar(36) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$')) AS ids
STRAIGHT_JOIN outbox_inbox FORCE INDEX (PRIMARY) ON consumer = name AND event_id = ids.id
SET claimed_by = unhex(token), claimed_at = utc_timestamp(6)
WHERE digest = 0 AND is_used_lock(lower(hex(claimed_by))) IS NULL
