UPDATE outbox_projections SET workers = CAST($3 AS integer)
WHERE name = $1 AND version = CAST($2 AS bigint) AND workers = 1 AND (worker = 0 OR position = 0)
