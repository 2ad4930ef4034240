DELETE FROM outbox_projections WHERE name = $1 AND version = CAST($2 AS bigint) AND worker > 0 AND position >=
    (SELECT position FROM outbox_projections WHERE name = $1 AND version = CAST($2 AS bigint) AND worker = 0)
