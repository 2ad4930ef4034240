SELECT '' FROM outbox_shredded WHERE subject = $1
UNION ALL SELECT '' FROM outbox_events WHERE aggregatetype = '$shredded' AND CAST(payload AS text) = $2 AND headers = '{}'
LIMIT 1
