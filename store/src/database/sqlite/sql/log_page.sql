-- A page has up to 1,000 events, and ends with the one that takes it to 4 MB.
SELECT CAST(id AS text), CAST(stream_version AS text), type, CAST(version AS text), CAST(payload AS text),
       CAST(size AS text), aggregatetype, aggregateid, headers, CAST(position AS text), occurred_at, recorded_at
FROM (SELECT *, sum(size) OVER (ORDER BY position ROWS UNBOUNDED PRECEDING) - size AS before FROM outbox_events
      WHERE position > CAST($1 AS bigint) AND position <= CAST($2 AS bigint)
        AND (shard % CAST($4 AS integer) = CAST($3 AS integer) OR aggregatetype = '$shredded')
      ORDER BY position LIMIT 1000) AS page
WHERE before < 4000000 ORDER BY page.position
