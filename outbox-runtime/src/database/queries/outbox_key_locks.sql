-- name: lock_keys (mysql)
INSERT INTO outbox_key_locks (key_hash)
SELECT unhex(name) FROM json_table(?, '$[*]' COLUMNS (n FOR ORDINALITY, name varchar(32) PATH '$')) AS wanted ORDER BY n
ON DUPLICATE KEY UPDATE locked_at = utc_timestamp(6)
