INSERT INTO outbox_inbox (consumer, claimed_by, event_id)
SELECT ?, unhex(?), id
FROM json_table(?, '$[*]' COLUMNS (id varchar(36) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$')) AS ids
ORDER BY id
ON DUPLICATE KEY UPDATE claimed_at = utc_timestamp(6), claimed_by = values(claimed_by)
