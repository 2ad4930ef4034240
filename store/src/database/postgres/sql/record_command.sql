INSERT INTO outbox_commands (aggregatetype, aggregateid, id, stream_version, event_ids)
VALUES ($1, $2, $3, $4::bigint, $5::jsonb) ON CONFLICT DO NOTHING
