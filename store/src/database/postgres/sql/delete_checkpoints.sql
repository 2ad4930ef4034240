DELETE FROM outbox_projections WHERE name = $1 AND version = CAST($2 AS bigint)
