INSERT INTO outbox_inbox_positions (consumer, source, identity, position)
SELECT ?, one, two, n
FROM json_table(?, '$[*]' COLUMNS (one varchar(300) PATH '$[0]', two varchar(300) PATH '$[1]', n bigint PATH '$[2]')) AS given
ORDER BY one, two
ON DUPLICATE KEY UPDATE identity = values(identity), position = values(position), gap = ''
