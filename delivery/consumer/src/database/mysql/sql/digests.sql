SELECT event_id, coalesce(CAST(digest AS char), '')
FROM (SELECT CAST(? AS char(200)) AS name) AS given
STRAIGHT_JOIN json_table(?, '$[*]' COLUMNS (id varchar(36) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$')) AS ids
STRAIGHT_JOIN outbox_inbox FORCE INDEX (PRIMARY) ON consumer = name AND event_id = ids.id
