INSERT INTO outbox_projections (name, version, worker, workers, position, error)
VALUES ($1, CAST($2 AS bigint), 0, 1, 0, $3)
ON CONFLICT (name, version, worker) DO UPDATE SET error = excluded.error
