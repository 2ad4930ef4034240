INSERT OR IGNORE INTO outbox_projections (name, version, worker, workers, position)
SELECT $1 || value, CAST($2 AS bigint), 1, 1, 0 FROM json_each($3)
