SELECT hash
FROM (SELECT CAST(? AS char(200)) AS name) AS given
STRAIGHT_JOIN json_table(?, '$[*]' COLUMNS (hash varchar(64) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$')) AS hashes
WHERE (SELECT seq FROM outbox_inbox_parked FORCE INDEX (outbox_inbox_parked_by_key)
       WHERE consumer = name AND key_hash = hash LIMIT 1) IS NOT NULL
