SELECT '' FROM outbox_applied WHERE name = $1 AND version = CAST($2 AS bigint) LIMIT 1
