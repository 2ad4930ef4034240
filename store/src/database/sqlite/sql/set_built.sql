-- With builders, it has been removed and set up again meanwhile.
UPDATE outbox_projections SET built = TRUE WHERE name = $1 AND version = CAST($2 AS bigint) AND NOT EXISTS
    (SELECT 1 FROM outbox_projections WHERE name = $1 AND version = CAST($2 AS bigint) AND worker > 0)
