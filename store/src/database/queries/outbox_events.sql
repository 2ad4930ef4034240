-- name: any_key_in_use (postgres)
SELECT coalesce(
    (SELECT substr(CAST(payload AS text), strpos(CAST(payload AS text), '{"sealed":"1.') + 13, 32) FROM outbox_events
     WHERE strpos(CAST(payload AS text), '{"sealed":"1.') > 0 LIMIT 1), '')

-- name: any_key_in_use (sqlite)
SELECT coalesce(
    (SELECT substr(CAST(payload AS text), instr(CAST(payload AS text), '{"sealed":"1.') + 13, 32) FROM outbox_events
     WHERE instr(CAST(payload AS text), '{"sealed":"1.') > 0 LIMIT 1), '')

-- name: append (sqlite)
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

-- name: append_many (postgres)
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

-- name: append_one (postgres)
-- The usual append, without a batch's JSON and CTEs. $1 to $4 are as in append_many.sql, and the rest is the event.
INSERT INTO outbox_events
SELECT $1, $2, $3::bigint + 1, $5::uuid, $6, $7::integer, $8::json, $9::timestamptz, $10::jsonb,
       greatest(clock_timestamp(), max(recorded_at)), octet_length($8) + octet_length($10), $4::smallint
FROM outbox_events WHERE aggregatetype = $1 AND aggregateid = $2 AND stream_version = $3::bigint
HAVING count(*) = 1 OR $3::bigint = 0
ON CONFLICT DO NOTHING

-- name: assign_positions (postgres)
-- Gives committed events their positions. It is one script, so a frozen process cannot keep the lock.
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL jit = off;
SELECT pg_advisory_xact_lock('outbox_events'::regclass::oid::bigint);
UPDATE outbox_events e SET position = next.position
FROM (
    SELECT place, (SELECT coalesce(max(position), 0) FROM outbox_events)
                  + row_number() OVER (ORDER BY recorded_at, stream_version) AS position
    FROM (SELECT ctid AS place, recorded_at, stream_version FROM outbox_events WHERE position IS NULL
          ORDER BY recorded_at, stream_version LIMIT 5000) AS unplaced
) AS next
WHERE e.ctid = next.place

-- name: find_ids (postgres)
-- The stream's version, and one of the ids in the JSON array $3 that it holds, as of one moment.
SELECT (SELECT coalesce(max(stream_version), 0) FROM outbox_events WHERE aggregatetype = $1 AND aggregateid = $2)::text,
       coalesce((SELECT min(id::text) FROM outbox_events WHERE aggregatetype = $1 AND aggregateid = $2
                 AND id = ANY (ARRAY(SELECT jsonb_array_elements_text($3::jsonb)::uuid))), '')

-- name: find_ids (sqlite)
-- The stream's version, and one of the ids in the JSON array $3 that it holds, as of one moment.
SELECT CAST((SELECT coalesce(max(stream_version), 0) FROM outbox_events WHERE aggregatetype = $1 AND aggregateid = $2) AS text),
       coalesce((SELECT min(id) FROM outbox_events WHERE aggregatetype = $1 AND aggregateid = $2
                 AND id IN (SELECT value FROM json_each($3))), '')

-- name: has_reached
SELECT CAST(count(*) AS text)
FROM outbox_events e JOIN outbox_projections p ON p.name = $1 AND p.version = CAST($2 AS bigint)
WHERE aggregatetype = $3 AND aggregateid = $4 AND stream_version = CAST($5 AS bigint)
HAVING max(e.position) <= min(p.position)
UNION ALL
SELECT '' FROM outbox_applied WHERE name = $1 AND version = CAST($2 AS bigint)
AND aggregatetype = $3 AND aggregateid = $4 AND stream_version >= CAST($5 AS bigint)

-- name: head (postgres)
SELECT CAST((SELECT coalesce(max(position), 0) FROM outbox_events) AS text), CAST(count(*) AS text)
FROM (SELECT 1 FROM outbox_events WHERE position IS NULL ORDER BY recorded_at LIMIT 5000) AS unplaced

-- name: head (sqlite)
SELECT CAST(coalesce(max(position), 0) AS text) FROM outbox_events

-- name: lock_for_writing (sqlite)
UPDATE outbox_events SET size = size WHERE false

-- name: log_page (postgres)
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

-- name: log_page (sqlite)
-- A page has up to 1,000 events, and ends with the one that takes it to 4 MB.
SELECT CAST(id AS text), CAST(stream_version AS text), type, CAST(version AS text), CAST(payload AS text),
       CAST(size AS text), aggregatetype, aggregateid, headers, CAST(position AS text), occurred_at, recorded_at
FROM (SELECT *, sum(size) OVER (ORDER BY position ROWS UNBOUNDED PRECEDING) - size AS before FROM outbox_events
      WHERE position > CAST($1 AS bigint) AND position <= CAST($2 AS bigint)
        AND (shard % CAST($4 AS integer) = CAST($3 AS integer) OR aggregatetype = '$shredded')
      ORDER BY position LIMIT 1000) AS page
WHERE before < 4000000 ORDER BY page.position

-- name: payloads (postgres)
-- One row, since a driver spends more on a row than the decoder does on an event. See `Payloads`.
SELECT CAST(count(*) AS text), coalesce(string_agg(event, E'\x1e'), '') FROM (
    SELECT concat(stream_version, ' ', version, ' ', type, E'\x1e', CASE WHEN size <= 4000 THEN payload END) AS event
    FROM outbox_events
    WHERE aggregatetype = $1 AND aggregateid = $2 AND stream_version > CAST($3 AS bigint)
      AND stream_version <= CAST($4 AS bigint)
    ORDER BY stream_version
) AS page

-- name: payloads (sqlite)
-- One row: see `Payloads`.
SELECT CAST(count(*) AS text), coalesce(group_concat(event, char(30)), '') FROM (
    SELECT stream_version || ' ' || version || ' ' || type || char(30)
           || CASE WHEN size <= 4000 THEN CAST(payload AS text) ELSE '' END AS event
    FROM outbox_events
    WHERE aggregatetype = $1 AND aggregateid = $2 AND stream_version > CAST($3 AS bigint)
      AND stream_version <= CAST($4 AS bigint)
    ORDER BY stream_version
)

-- name: stream_page (postgres)
-- A page has up to 1,000 events, and ends with the one that takes it to 4 MB.
SELECT CAST(id AS text), CAST(stream_version AS text), type, CAST(version AS text), CAST(payload AS text),
       CAST(size AS text), aggregatetype, aggregateid, headers::text, coalesce(position, 0)::text,
       to_char(occurred_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'),
       to_char(recorded_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')
FROM (SELECT *, sum(size) OVER (ORDER BY stream_version ROWS UNBOUNDED PRECEDING) - size AS before FROM outbox_events
      WHERE aggregatetype = $1 AND aggregateid = $2 AND stream_version > CAST($3 AS bigint)
        AND stream_version <= CAST($4 AS bigint)
      ORDER BY stream_version LIMIT 1000) AS page
WHERE before < 4000000 ORDER BY page.stream_version

-- name: stream_page (sqlite)
-- A page has up to 1,000 events, and ends with the one that takes it to 4 MB.
SELECT CAST(id AS text), CAST(stream_version AS text), type, CAST(version AS text), CAST(payload AS text),
       CAST(size AS text), aggregatetype, aggregateid, headers, CAST(position AS text), occurred_at, recorded_at
FROM (SELECT *, sum(size) OVER (ORDER BY stream_version ROWS UNBOUNDED PRECEDING) - size AS before FROM outbox_events
      WHERE aggregatetype = $1 AND aggregateid = $2 AND stream_version > CAST($3 AS bigint)
        AND stream_version <= CAST($4 AS bigint)
      ORDER BY stream_version LIMIT 1000) AS page
WHERE before < 4000000 ORDER BY page.stream_version

-- name: stream_version
SELECT CAST(coalesce(max(stream_version), 0) AS text) FROM outbox_events WHERE aggregatetype = $1 AND aggregateid = $2
