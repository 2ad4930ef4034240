-- name: command_outcome (postgres)
SELECT CAST(stream_version AS text), CAST(event_ids AS text),
    -- A row that this transaction sees, and whose writer has not committed, is its own or that of one of its savepoints.
    CASE WHEN recorded_at < now() OR ahead IS NULL OR ahead >= 2147483648 THEN ''
         WHEN pg_xact_status((own + ahead)::text::xid8) = 'in progress' THEN 'yes' ELSE '' END
FROM outbox_commands, LATERAL (SELECT pg_current_xact_id_if_assigned()::text::bigint AS own) AS this,
    LATERAL (SELECT (xmin::text::bigint - own) & 4294967295 AS ahead) AS writer
WHERE aggregatetype = $1 AND aggregateid = $2 AND id = $3

-- name: command_outcome (sqlite)
SELECT CAST(stream_version AS text), CAST(event_ids AS text), '' FROM outbox_commands
WHERE aggregatetype = $1 AND aggregateid = $2 AND id = $3

-- name: delete_command
DELETE FROM outbox_commands WHERE aggregatetype = $1 AND aggregateid = $2 AND id = $3

-- name: record_command (postgres)
INSERT INTO outbox_commands (aggregatetype, aggregateid, id, stream_version, event_ids)
VALUES ($1, $2, $3, $4::bigint, $5::jsonb) ON CONFLICT DO NOTHING

-- name: record_command (sqlite)
INSERT INTO outbox_commands (aggregatetype, aggregateid, id, stream_version, event_ids)
VALUES ($1, $2, $3, CAST($4 AS integer), $5) ON CONFLICT DO NOTHING
