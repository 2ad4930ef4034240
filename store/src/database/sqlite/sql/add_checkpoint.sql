INSERT INTO outbox_projections (name, version, worker, workers, position)
VALUES ($1, CAST($2 AS bigint), CAST($3 AS integer), CAST($4 AS integer), CAST($5 AS bigint)) ON CONFLICT DO NOTHING
