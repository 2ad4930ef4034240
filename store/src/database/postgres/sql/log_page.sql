-- A page has up to 1,000 events, and ends with the one that takes it to 4 MB.
SELECT CAST(id AS text), CAST(stream_version AS text), type, CAST(version AS text), CAST(payload AS text),
       CAST(size AS text), aggregatetype, aggregateid, headers::text, coalesce(position, 0)::text,
       to_char(occurred_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'),
       to_char(recorded_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')
FROM (SELECT *, sum(size) OVER (ORDER BY position ROWS UNBOUNDED PRECEDING) - size AS before FROM outbox_events
      WHERE position > CAST($1 AS bigint) AND position <= CAST($2 AS bigint)
        AND (shard % CAST($4 AS integer) = CAST($3 AS integer) OR aggregatetype = '$shredded')
      ORDER BY position LIMIT 1000) AS page
WHERE before < 4000000 ORDER BY page.position
