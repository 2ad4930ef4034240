-- One row: see `Payloads`.
SELECT CAST(count(*) AS text), coalesce(group_concat(event, char(30)), '') FROM (
    SELECT stream_version || ' ' || version || ' ' || type || char(30)
           || CASE WHEN size <= 4000 THEN CAST(payload AS text) ELSE '' END AS event
    FROM outbox_events
    WHERE aggregatetype = $1 AND aggregateid = $2 AND stream_version > CAST($3 AS bigint)
      AND stream_version <= CAST($4 AS bigint)
    ORDER BY stream_version
)
