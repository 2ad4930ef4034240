-- name: cancel (sqlite, mysql)
DELETE FROM outbox_scheduled WHERE id = ?

-- name: cancel (postgres)
DELETE FROM outbox_scheduled WHERE id = $1::text::uuid

-- name: schedule (postgres)
INSERT INTO outbox_scheduled (id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers, due_at)
VALUES ($1::text::uuid, $2, $3, $4, $5::text::integer, $6::text::json, $7::text::timestamptz, $8::text::jsonb,
        $9::text::timestamptz)

-- name: schedule (sqlite)
INSERT INTO outbox_scheduled (id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers, due_at)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)

-- name: schedule (mysql)
INSERT INTO outbox_scheduled (id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers, due_at, is_checked)
VALUES (?, ?, convert(CAST(? AS binary) USING utf8mb4), ?, ?, convert(CAST(? AS binary) USING utf8mb4),
        replace(?, 'Z', ''), convert(CAST(? AS binary) USING utf8mb4), replace(?, 'Z', ''), true)
