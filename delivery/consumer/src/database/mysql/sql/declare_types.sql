INSERT INTO outbox_inbox_types (consumer, aggregatetype, type, kept_for, state)
SELECT ?, one, two, n, 'read'
FROM json_table(?, '$[*]' COLUMNS (one varchar(300) PATH '$[0]', two varchar(300) PATH '$[1]', n bigint PATH '$[2]')) AS given
ORDER BY one, two
ON DUPLICATE KEY UPDATE state = 'read', kept_for = values(kept_for)
