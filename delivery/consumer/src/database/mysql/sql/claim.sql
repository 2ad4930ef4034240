-- Not ON DUPLICATE KEY UPDATE, which counts a duplicate as a row on a connection with CLIENT_FOUND_ROWS. In one order,
-- so that two instances with the same events seldom deadlock.
INSERT IGNORE INTO outbox_inbox (consumer, claimed_by, event_id, digest)
SELECT ?, unhex(?), id, 0
FROM json_table(?, '$[*]' COLUMNS (id varchar(36) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$')) AS ids
ORDER BY id
