-- $1 the aggregate, $2 the key, $3 the expected version, $4 the shard, $5 a JSON array of each row's parameters.
INSERT INTO outbox_events (aggregatetype, aggregateid, stream_version, id, type, version, payload, occurred_at, headers,
                           recorded_at, size, shard)
SELECT $1, $2, CAST($3 AS integer) + key + 1, value->>0, value->>3, value->>4, value->>5, value->>6, value->>7,
       max(strftime('%Y-%m-%dT%H:%M:%fZ'), coalesce((
           SELECT recorded_at FROM outbox_events
           WHERE aggregatetype = $1 AND aggregateid = $2 AND stream_version = CAST($3 AS integer)), '')),
       length(CAST(value AS blob)), $4
FROM json_each($5)
WHERE CAST($3 AS integer) = coalesce((
    SELECT max(stream_version) FROM outbox_events WHERE aggregatetype = $1 AND aggregateid = $2), 0)
ORDER BY key
