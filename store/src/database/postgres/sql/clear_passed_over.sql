DELETE FROM outbox_projections WHERE substr(name, 1, length($1)) = $1 AND version = CAST($2 AS bigint)
