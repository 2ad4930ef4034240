-- name: note_published (postgres)
INSERT INTO outbox_published (type, version, published_at)
SELECT column1, column2, statement_timestamp() FROM (VALUES {versions}) AS published
ON CONFLICT (type, version) DO UPDATE SET published_at = excluded.published_at;

-- name: note_published (sqlite)
INSERT INTO outbox_published (type, version, published_at)
SELECT column1, column2, strftime('%Y-%m-%dT%H:%M:%fZ') FROM (VALUES {versions}) AS published WHERE TRUE
ON CONFLICT (type, version) DO UPDATE SET published_at = excluded.published_at;

-- name: note_published (mysql)
INSERT INTO outbox_published (type, version) VALUES {versions}
ON DUPLICATE KEY UPDATE published_at = utc_timestamp(6);

-- name: published (postgres, sqlite)
SELECT type, version, published_at FROM outbox_published

-- name: published (mysql)
SELECT type, version, concat(published_at, '+00') FROM outbox_published
