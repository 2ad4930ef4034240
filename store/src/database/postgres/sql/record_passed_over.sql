-- Each connection has a row of its own to insert, so no transaction waits for another here.
INSERT INTO outbox_projections (name, version, worker, workers, position)
SELECT $1 || type, $2::bigint, pg_backend_pid(), 1, 0 FROM jsonb_array_elements_text($3::jsonb) AS type
WHERE NOT EXISTS (SELECT FROM outbox_projections WHERE name = $1 || type AND version = $2::bigint)
