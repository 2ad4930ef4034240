-- The stream's version, and one of the ids in the JSON array $3 that it holds, as of one moment.
SELECT CAST((SELECT coalesce(max(stream_version), 0) FROM outbox_events WHERE aggregatetype = $1 AND aggregateid = $2) AS text),
       coalesce((SELECT min(id) FROM outbox_events WHERE aggregatetype = $1 AND aggregateid = $2
                 AND id IN (SELECT value FROM json_each($3))), '')
