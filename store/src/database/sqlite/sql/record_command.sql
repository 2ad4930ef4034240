INSERT INTO outbox_commands (aggregatetype, aggregateid, id, stream_version, event_ids)
VALUES ($1, $2, $3, CAST($4 AS integer), $5) ON CONFLICT DO NOTHING
