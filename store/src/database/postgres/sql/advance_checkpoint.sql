UPDATE outbox_projections SET position = CAST($6 AS bigint)
WHERE name = $1 AND version = CAST($2 AS bigint)
  AND worker = CAST($3 AS integer) AND workers = CAST($4 AS integer) AND position = CAST($5 AS bigint)
