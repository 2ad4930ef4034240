UPDATE (SELECT CAST(? AS char(200)) AS name, CAST(? AS char(32)) AS token) AS given
STRAIGHT_JOIN json_table(?, '$[*]' COLUMNS (
    id varchar(36) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$[0]', new_digest bigint PATH '$[1]')) AS ids
STRAIGHT_JOIN outbox_inbox FORCE INDEX (PRIMARY) ON consumer = name AND event_id = ids.id
SET digest = new_digest
WHERE claimed_by = unhex(token)
