SELECT CAST(stream_version AS text), CAST(event_ids AS text), '' FROM outbox_commands
WHERE aggregatetype = $1 AND aggregateid = $2 AND id = $3
