-- name: additive_versions (postgres, sqlite)
SELECT CAST(version AS text) FROM outbox_additive_migrations

-- name: additive_versions (mysql)
SELECT CAST(version AS char) FROM outbox_additive_migrations

-- name: base_versions (postgres, sqlite)
SELECT CAST(version AS text) FROM outbox_migrations

-- name: base_versions (mysql)
SELECT CAST(version AS char) FROM outbox_migrations
