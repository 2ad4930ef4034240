-- The stream's version, and one of the ids in the JSON array $3 that it holds, as of one moment.
SELECT (SELECT coalesce(max(stream_version), 0) FROM outbox_events WHERE aggregatetype = $1 AND aggregateid = $2)::text,
       coalesce((SELECT min(id::text) FROM outbox_events WHERE aggregatetype = $1 AND aggregateid = $2
                 AND id = ANY (ARRAY(SELECT jsonb_array_elements_text($3::jsonb)::uuid))), '')
