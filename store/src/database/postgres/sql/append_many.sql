-- $1 the aggregate, $2 the key, $3 the expected version, $4 the shard, $5 a JSON array of each row's parameters.
WITH previous AS (
    SELECT greatest(clock_timestamp(), max(recorded_at)) AS recorded_at FROM outbox_events
    WHERE aggregatetype = $1 AND aggregateid = $2 AND stream_version = $3::bigint
    HAVING count(*) = 1 OR $3::bigint = 0
), batch AS (
    SELECT $1 AS aggregatetype, $2 AS aggregateid, $3::bigint + n AS stream_version, (r->>0)::uuid, r->>3,
           (r->>4)::integer, (r->>5)::json, (r->>6)::timestamptz, (r->>7)::jsonb, recorded_at,
           octet_length(r->>5) + octet_length(r->>7), $4::smallint
    FROM previous, jsonb_array_elements($5::jsonb) WITH ORDINALITY AS a (r, n)
), first AS (
    -- Whoever gets the first version has the stream.
    INSERT INTO outbox_events SELECT * FROM batch WHERE stream_version = $3::bigint + 1
    ON CONFLICT DO NOTHING RETURNING ''
), rest AS (
    INSERT INTO outbox_events SELECT * FROM batch WHERE stream_version > $3::bigint + 1 AND EXISTS (SELECT FROM first)
)
SELECT * FROM first
