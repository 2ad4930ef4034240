-- name: add_checkpoint
INSERT INTO outbox_projections (name, version, worker, workers, position)
VALUES ($1, CAST($2 AS bigint), CAST($3 AS integer), CAST($4 AS integer), CAST($5 AS bigint)) ON CONFLICT DO NOTHING

-- name: advance_checkpoint
UPDATE outbox_projections SET position = CAST($6 AS bigint)
WHERE name = $1 AND version = CAST($2 AS bigint)
  AND worker = CAST($3 AS integer) AND workers = CAST($4 AS integer) AND position = CAST($5 AS bigint)

-- name: checkpoints
SELECT CAST(worker AS text), CAST(workers AS text), CAST(position AS text), coalesce(error, ''),
       CASE WHEN built THEN 'yes' ELSE '' END
FROM outbox_projections p WHERE name = $1 AND version = CAST($2 AS bigint) ORDER BY p.worker

-- name: clear_passed_over
DELETE FROM outbox_projections WHERE substr(name, 1, length($1)) = $1 AND version = CAST($2 AS bigint)

-- name: delete_checkpoints
DELETE FROM outbox_projections WHERE name = $1 AND version = CAST($2 AS bigint)

-- name: delete_finished_workers
DELETE FROM outbox_projections WHERE name = $1 AND version = CAST($2 AS bigint) AND worker > 0 AND position >=
    (SELECT position FROM outbox_projections WHERE name = $1 AND version = CAST($2 AS bigint) AND worker = 0)

-- name: has_other_version
SELECT '' FROM outbox_projections WHERE name = $1 AND version <> CAST($2 AS bigint) OR name = $3 LIMIT 1

-- name: passed_over
SELECT substr(name, length($1) + 1) FROM outbox_projections
WHERE substr(name, 1, length($1)) = $1 AND version = CAST($2 AS bigint) ORDER BY 1

-- name: record_passed_over (postgres)
-- Each connection has a row of its own to insert, so no transaction waits for another here.
INSERT INTO outbox_projections (name, version, worker, workers, position)
SELECT $1 || type, $2::bigint, pg_backend_pid(), 1, 0 FROM jsonb_array_elements_text($3::jsonb) AS type
WHERE NOT EXISTS (SELECT FROM outbox_projections WHERE name = $1 || type AND version = $2::bigint)

-- name: record_passed_over (sqlite)
INSERT OR IGNORE INTO outbox_projections (name, version, worker, workers, position)
SELECT $1 || value, CAST($2 AS bigint), 1, 1, 0 FROM json_each($3)

-- name: record_set_up_error
INSERT INTO outbox_projections (name, version, worker, workers, position, error)
VALUES ($1, CAST($2 AS bigint), 0, 1, 0, $3)
ON CONFLICT (name, version, worker) DO UPDATE SET error = excluded.error

-- name: serving
SELECT CAST(version AS text) FROM outbox_projections p WHERE name = $1 AND built ORDER BY p.version DESC LIMIT 1

-- name: set_built
-- With builders, it has been removed and set up again meanwhile.
UPDATE outbox_projections SET built = TRUE WHERE name = $1 AND version = CAST($2 AS bigint) AND NOT EXISTS
    (SELECT 1 FROM outbox_projections WHERE name = $1 AND version = CAST($2 AS bigint) AND worker > 0)

-- name: set_error
UPDATE outbox_projections SET error = nullif($3, '') WHERE name = $1 AND version = CAST($2 AS bigint) AND worker = 0

-- name: set_workers
UPDATE outbox_projections SET workers = CAST($3 AS integer)
WHERE name = $1 AND version = CAST($2 AS bigint) AND workers = 1 AND (worker = 0 OR position = 0)
