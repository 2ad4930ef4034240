INSERT INTO outbox_inbox_types (consumer, aggregatetype, type, skipped, state)
SELECT ?, one, two, n, 'skipped'
FROM json_table(?, '$[*]' COLUMNS (one varchar(300) PATH '$[0]', two varchar(300) PATH '$[1]', n bigint PATH '$[2]')) AS given
ORDER BY one, two
ON DUPLICATE KEY UPDATE skipped = outbox_inbox_types.skipped + values(skipped)
