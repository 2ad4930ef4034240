-- The usual append, without a batch's JSON and CTEs. $1 to $4 are as in append_many.sql, and the rest is the event.
INSERT INTO outbox_events
SELECT $1, $2, $3::bigint + 1, $5::uuid, $6, $7::integer, $8::json, $9::timestamptz, $10::jsonb,
       greatest(clock_timestamp(), max(recorded_at)), octet_length($8) + octet_length($10), $4::smallint
FROM outbox_events WHERE aggregatetype = $1 AND aggregateid = $2 AND stream_version = $3::bigint
HAVING count(*) = 1 OR $3::bigint = 0
ON CONFLICT DO NOTHING
