SELECT '' FROM outbox_projections WHERE name = $1 AND version <> CAST($2 AS bigint) OR name = $3 LIMIT 1
