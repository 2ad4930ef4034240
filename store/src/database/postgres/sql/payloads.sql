-- One row, since a driver spends more on a row than the decoder does on an event. See `Payloads`.
SELECT CAST(count(*) AS text), coalesce(string_agg(event, E'\x1e'), '') FROM (
    SELECT concat(stream_version, ' ', version, ' ', type, E'\x1e', CASE WHEN size <= 4000 THEN payload END) AS event
    FROM outbox_events
    WHERE aggregatetype = $1 AND aggregateid = $2 AND stream_version > CAST($3 AS bigint)
      AND stream_version <= CAST($4 AS bigint)
    ORDER BY stream_version
) AS page
