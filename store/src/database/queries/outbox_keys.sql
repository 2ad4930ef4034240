-- name: insert_key
INSERT INTO outbox_keys (subject, id, secret) VALUES ($1, $2, $3) ON CONFLICT (subject) DO NOTHING

-- name: key_of_subject
SELECT id, CASE WHEN key_id IS NULL THEN coalesce(secret, '') ELSE '' END FROM outbox_keys LEFT JOIN outbox_shredded ON key_id = id
WHERE outbox_keys.subject = $1

-- name: key_store
SELECT key_id FROM outbox_key_store

-- name: keys_by_id (postgres)
SELECT id, CASE WHEN key_id IS NULL THEN coalesce(secret, '') ELSE '' END FROM outbox_keys LEFT JOIN outbox_shredded ON key_id = id
WHERE id = ANY (ARRAY (SELECT json_array_elements_text($1::json)))

-- name: keys_by_id (sqlite)
SELECT id, CASE WHEN key_id IS NULL THEN coalesce(secret, '') ELSE '' END FROM outbox_keys LEFT JOIN outbox_shredded ON key_id = id
WHERE id IN (SELECT value FROM json_each($1))

-- name: lock_shredded
UPDATE outbox_shredded SET subject = subject WHERE key_id = $1

-- name: record_key_store
INSERT INTO outbox_key_store VALUES ($1) ON CONFLICT DO NOTHING

-- name: record_shredded
INSERT INTO outbox_shredded VALUES ($1, $2) ON CONFLICT DO NOTHING

-- name: shred_key
UPDATE outbox_keys SET subject = NULL, secret = NULL WHERE subject = $1

-- name: shredded_among (postgres)
SELECT key_id FROM outbox_shredded WHERE key_id = ANY (ARRAY (SELECT json_array_elements_text($1::json)))

-- name: shredded_among (sqlite)
SELECT key_id FROM outbox_shredded WHERE key_id IN (SELECT value FROM json_each($1))

-- name: was_shredded
SELECT '' FROM outbox_shredded WHERE subject = $1
UNION ALL SELECT '' FROM outbox_events WHERE aggregatetype = '$shredded' AND CAST(payload AS text) = $2 AND headers = '{}'
LIMIT 1
