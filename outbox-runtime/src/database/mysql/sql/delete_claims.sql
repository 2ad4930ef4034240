-- The age is asked again, since a claim may have been renewed.
DELETE outbox_inbox
FROM json_table(?, '$[*]' COLUMNS (id varchar(36) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$')) AS ids
STRAIGHT_JOIN outbox_inbox FORCE INDEX (PRIMARY) ON consumer = CAST(? AS binary) AND event_id = ids.id
WHERE claimed_at <= ?
