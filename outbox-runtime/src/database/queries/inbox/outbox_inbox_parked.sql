-- name: cancel (postgres)
UPDATE outbox_inbox_parked SET crashes = crashes - 1, due_at = clock_timestamp()
WHERE consumer = $1 AND event_id = ANY (ARRAY(SELECT json_array_elements_text($2::json)::uuid)) AND crashes > 0 AND due_at IS NOT NULL

-- name: cancel (sqlite)
UPDATE outbox_inbox_parked SET crashes = crashes - 1, due_at = strftime('%Y-%m-%dT%H:%M:%fZ')
WHERE consumer = ?1 AND event_id IN (SELECT value FROM json_each(?2)) AND crashes > 0 AND due_at IS NOT NULL

-- name: cancel (mysql)
UPDATE (SELECT CAST(? AS char(200)) AS name) AS given
STRAIGHT_JOIN json_table(?, '$[*]' COLUMNS (id varchar(36) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$')) AS ids
STRAIGHT_JOIN outbox_inbox_parked FORCE INDEX (outbox_inbox_parked_by_id) ON consumer = name AND event_id = ids.id
SET crashes = crashes - 1, due_at = utc_timestamp(6)
WHERE crashes > 0 AND due_at IS NOT NULL

-- name: due_keys (postgres)
SELECT key_hash
FROM (
    SELECT DISTINCT ON (key_hash) key_hash, seq, state, type, version, due_at
    FROM outbox_inbox_parked WHERE consumer = $1 ORDER BY key_hash, seq
) AS first
WHERE due_at <= now() OR state = 'newer' AND version <= ($2::jsonb->>type)::bigint
ORDER BY seq
LIMIT $3::integer

-- name: due_keys (sqlite)
SELECT key_hash FROM outbox_inbox_parked AS first
WHERE seq IN (SELECT min(seq) FROM outbox_inbox_parked WHERE consumer = ?1 GROUP BY key_hash)
    AND (due_at <= strftime('%Y-%m-%dT%H:%M:%fZ')
        OR state = 'newer' AND version <= (SELECT value FROM json_each(?2) WHERE key = first.type))
ORDER BY seq
LIMIT CAST(?3 AS integer)

-- name: due_keys (mysql)
SELECT key_hash
FROM (SELECT min(seq) AS first_seq FROM outbox_inbox_parked WHERE consumer = ? GROUP BY key_hash) AS firsts
STRAIGHT_JOIN outbox_inbox_parked ON seq = first_seq
WHERE due_at <= utc_timestamp(6) OR state = 'newer'
    AND version <= CAST(json_extract(convert(? USING utf8mb4), concat('$.', json_quote(type))) AS signed)
ORDER BY seq
LIMIT ?

-- name: first_of (postgres)
SELECT event_id::text, state, attempts::text, crashes::text,
    CASE WHEN due_at <= clock_timestamp() AND (place > 1 OR EXISTS (
        SELECT FROM outbox_inbox_parked AS free
        WHERE free.consumer = $1 AND free.event_id = page.event_id FOR KEY SHARE SKIP LOCKED
    )) THEN '1' ELSE '0' END,
    encode(headers, 'hex'), encode(payload, 'hex')
FROM (
    SELECT *, row_number() OVER earlier AS place, sum(octet_length(payload)) OVER earlier AS bytes
    FROM (SELECT * FROM outbox_inbox_parked WHERE consumer = $1 AND key_hash = $2 ORDER BY seq LIMIT $3::integer) AS first
    WINDOW earlier AS (ORDER BY seq)
) AS page
WHERE place = 1 OR bytes <= 4000000
ORDER BY seq

-- name: first_of (sqlite)
SELECT event_id, state, CAST(attempts AS text), CAST(crashes AS text),
    CASE WHEN due_at <= strftime('%Y-%m-%dT%H:%M:%fZ') THEN '1' ELSE '0' END, hex(headers), hex(payload)
FROM outbox_inbox_parked JOIN (
    SELECT seq, row_number() OVER earlier AS place, sum(size) OVER earlier AS bytes
    FROM (
        SELECT seq, length(payload) AS size FROM outbox_inbox_parked
        WHERE consumer = ?1 AND key_hash = ?2 ORDER BY seq LIMIT CAST(?3 AS integer)
    )
    WINDOW earlier AS (ORDER BY seq)
) USING (seq)
WHERE place = 1 OR bytes <= 4000000
ORDER BY seq

-- name: first_of (mysql)
SELECT event_id, state, CAST(attempts AS char), CAST(crashes AS char), if(due_at <= utc_timestamp(6), '1', '0'),
    hex(headers), hex(payload)
FROM (
    SELECT seq, row_number() OVER earlier AS place, sum(size) OVER earlier AS bytes
    FROM (
        SELECT seq, length(payload) AS size FROM outbox_inbox_parked FORCE INDEX (outbox_inbox_parked_by_key)
        WHERE consumer = ? AND key_hash = ? ORDER BY seq LIMIT ?
    ) AS oldest
    WINDOW earlier AS (ORDER BY seq)
) AS sized
STRAIGHT_JOIN outbox_inbox_parked ON outbox_inbox_parked.seq = sized.seq
WHERE place = 1 OR bytes <= 4000000
ORDER BY sized.seq

-- name: held (postgres)
SELECT hash FROM json_array_elements_text($2::json) AS hash,
    LATERAL (SELECT FROM outbox_inbox_parked WHERE consumer = $1 AND key_hash = hash ORDER BY seq LIMIT 1) AS first

-- name: held (sqlite)
SELECT value FROM json_each(?2)
WHERE EXISTS (SELECT 1 FROM outbox_inbox_parked WHERE consumer = ?1 AND key_hash = value)

-- name: held (mysql)
SELECT hash
FROM (SELECT CAST(? AS char(200)) AS name) AS given
STRAIGHT_JOIN json_table(?, '$[*]' COLUMNS (hash varchar(64) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$')) AS hashes
WHERE (SELECT seq FROM outbox_inbox_parked FORCE INDEX (outbox_inbox_parked_by_key)
       WHERE consumer = name AND key_hash = hash LIMIT 1) IS NOT NULL

-- name: lock_first (mysql)
SELECT '' FROM outbox_inbox_parked FORCE INDEX (outbox_inbox_parked_by_id)
WHERE consumer = ? AND event_id = ? AND attempts = CAST(? AS signed) AND crashes = CAST(? AS signed)
    AND (due_at <= utc_timestamp(6) OR state = 'newer')
FOR UPDATE SKIP LOCKED

-- name: lock_parked (mysql)
UPDATE (SELECT CAST(? AS char(200)) AS name) AS given
STRAIGHT_JOIN json_table(?, '$[*]' COLUMNS (id varchar(36) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$')) AS ids
STRAIGHT_JOIN outbox_inbox_parked FORCE INDEX (outbox_inbox_parked_by_id) ON consumer = name AND event_id = ids.id
SET crashes = crashes

-- name: park (postgres)
INSERT INTO outbox_inbox_parked (consumer, event_id, key_hash, aggregatetype, aggregateid, type, version, headers,
    payload, state, error, attempts, crashes, due_at)
SELECT $1, (r->>'id')::uuid, r->>'key_hash', r->>'aggregate', decode(r->>'key', 'hex'), r->>'type',
    (r->>'version')::bigint, decode(r->>'headers', 'hex'), decode(r->>'payload', 'hex'), r->>'state',
    decode(r->>'error', 'hex'), (r->>'attempts')::integer, (r->>'crashes')::integer,
    clock_timestamp() + (r->>'due_in')::float8 * interval '1 second'
FROM jsonb_array_elements($2::jsonb) WITH ORDINALITY AS rows (r, n)
ORDER BY n
ON CONFLICT DO NOTHING

-- name: park (sqlite)
INSERT INTO outbox_inbox_parked (consumer, event_id, key_hash, aggregatetype, aggregateid, type, version, headers,
    payload, state, error, attempts, crashes, due_at)
SELECT ?1, value->>'id', value->>'key_hash', value->>'aggregate', unhex(value->>'key'), value->>'type',
    value->>'version', unhex(value->>'headers'), unhex(value->>'payload'), value->>'state', unhex(value->>'error'),
    value->>'attempts', value->>'crashes', strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '+' || (value->>'due_in') || ' seconds')
FROM json_each(?2)
WHERE true
ORDER BY key
ON CONFLICT DO NOTHING

-- name: park (mysql)
INSERT INTO outbox_inbox_parked (consumer, event_id, key_hash, aggregatetype, aggregateid, type, version, headers,
    payload, state, error, attempts, crashes, due_at)
SELECT ?, id, key_hash, aggregatetype, unhex(aggregateid), type, version, unhex(headers), unhex(payload), new_state,
    unhex(new_error), new_attempts, new_crashes,
    utc_timestamp(6) + INTERVAL CAST(nullif(due_in, 'null') AS decimal(20, 3)) * 1000000 MICROSECOND
FROM json_table(?, '$[*]' COLUMNS (
    n FOR ORDINALITY,
    id varchar(36) PATH '$.id',
    key_hash varchar(64) PATH '$.key_hash',
    aggregatetype text PATH '$.aggregate',
    aggregateid longtext PATH '$.key',
    type text PATH '$.type',
    version bigint PATH '$.version',
    headers longtext PATH '$.headers',
    payload longtext PATH '$.payload',
    new_state varchar(8) PATH '$.state',
    new_error longtext PATH '$.error',
    new_attempts integer PATH '$.attempts',
    new_crashes integer PATH '$.crashes',
    due_in varchar(32) PATH '$.due_in')) AS batch
ORDER BY n
ON DUPLICATE KEY UPDATE event_id = event_id

-- name: start (postgres)
WITH first AS MATERIALIZED (
    SELECT FROM outbox_inbox_parked
    WHERE consumer = $1 AND event_id = $2::uuid AND attempts = $3::integer AND crashes = $4::integer
        AND (due_at <= clock_timestamp() OR state = 'newer')
    FOR UPDATE SKIP LOCKED
)
UPDATE outbox_inbox_parked
SET crashes = crashes + 1, due_at = clock_timestamp() + $6::float8 * interval '1 second',
    state = CASE state WHEN 'newer' THEN 'waiting' ELSE state END
WHERE consumer = $1 AND event_id = ANY (ARRAY(SELECT json_array_elements_text($5::json)::uuid)) AND EXISTS (SELECT FROM first)

-- name: start (sqlite)
UPDATE outbox_inbox_parked
SET crashes = crashes + 1, due_at = strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '+' || ?6 || ' seconds'),
    state = CASE state WHEN 'newer' THEN 'waiting' ELSE state END
WHERE consumer = ?1 AND event_id IN (
    SELECT value FROM json_each(?5) WHERE EXISTS (
        SELECT 1 FROM outbox_inbox_parked
        WHERE consumer = ?1 AND event_id = ?2 AND attempts = CAST(?3 AS integer) AND crashes = CAST(?4 AS integer)
            AND (due_at <= strftime('%Y-%m-%dT%H:%M:%fZ') OR state = 'newer')
    )
)

-- name: start (mysql)
UPDATE (SELECT CAST(? AS char(200)) AS name) AS given
STRAIGHT_JOIN json_table(?, '$[*]' COLUMNS (id varchar(36) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$')) AS ids
STRAIGHT_JOIN outbox_inbox_parked FORCE INDEX (outbox_inbox_parked_by_id) ON consumer = name AND event_id = ids.id
SET crashes = crashes + 1, due_at = utc_timestamp(6) + INTERVAL CAST(? AS decimal(20, 3)) * 1000000 MICROSECOND,
    state = if(state = 'newer', 'waiting', state)

-- name: survey (postgres)
SELECT count(*)::text, (count(*) FILTER (WHERE state <> 'waiting'))::text,
    coalesce(extract(epoch FROM now() - min(parked_at))::text, ''),
    coalesce(extract(epoch FROM min(due_at) FILTER (WHERE due_at > now()) - now())::text, '')
FROM outbox_inbox_parked
WHERE consumer = $1

-- name: survey (sqlite)
SELECT CAST(count(*) AS text), CAST(count(*) FILTER (WHERE state <> 'waiting') AS text),
    coalesce(CAST((julianday() - julianday(min(parked_at))) * 86400 AS text), ''),
    coalesce(CAST((julianday(min(due_at) FILTER (WHERE due_at > strftime('%Y-%m-%dT%H:%M:%fZ'))) - julianday()) * 86400
        AS text), '')
FROM outbox_inbox_parked
WHERE consumer = ?1

-- name: survey (mysql)
SELECT CAST(count(*) AS char), CAST(count(nullif(state, 'waiting')) AS char),
    coalesce(CAST(timestampdiff(MICROSECOND, min(parked_at), utc_timestamp(6)) * 0.000001 AS char), ''),
    coalesce(CAST(timestampdiff(MICROSECOND, utc_timestamp(6), min(if(due_at > utc_timestamp(6), due_at, NULL))) * 0.000001
        AS char), '')
FROM outbox_inbox_parked
WHERE consumer = ?

-- name: update (postgres)
UPDATE outbox_inbox_parked
SET state = r->>'state', error = decode(r->>'error', 'hex'), attempts = (r->>'attempts')::integer,
    crashes = (r->>'crashes')::integer, due_at = clock_timestamp() + (r->>'due_in')::float8 * interval '1 second'
FROM (SELECT $3::jsonb) AS standing (r)
WHERE consumer = $1 AND event_id = $2::uuid

-- name: update (sqlite)
UPDATE outbox_inbox_parked
SET state = ?3->>'state', error = unhex(?3->>'error'), attempts = ?3->>'attempts', crashes = ?3->>'crashes',
    due_at = strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '+' || (?3->>'due_in') || ' seconds')
WHERE consumer = ?1 AND event_id = ?2

-- name: update (mysql)
UPDATE (SELECT CAST(? AS char(200)) AS name, CAST(? AS char(36) CHARACTER SET utf8mb4) COLLATE utf8mb4_bin AS id) AS given
STRAIGHT_JOIN json_table(?, '$' COLUMNS (
    new_state varchar(8) PATH '$.state',
    new_error longtext PATH '$.error',
    new_attempts integer PATH '$.attempts',
    new_crashes integer PATH '$.crashes',
    due_in varchar(32) PATH '$.due_in')) AS standing
STRAIGHT_JOIN outbox_inbox_parked FORCE INDEX (outbox_inbox_parked_by_id) ON consumer = name AND event_id = given.id
SET state = new_state, error = unhex(new_error), attempts = new_attempts, crashes = new_crashes,
    due_at = utc_timestamp(6) + INTERVAL CAST(nullif(due_in, 'null') AS decimal(20, 3)) * 1000000 MICROSECOND

-- name: consumers (postgres)
SELECT consumer, count(*) FILTER (WHERE state <> 'waiting'), count(*) FILTER (WHERE state = 'waiting'),
    extract(epoch FROM clock_timestamp() - min(parked_at))
FROM outbox_inbox_parked GROUP BY consumer ORDER BY consumer

-- name: consumers (sqlite)
SELECT consumer, count(*) FILTER (WHERE state <> 'waiting'), count(*) FILTER (WHERE state = 'waiting'),
    (julianday() - julianday(min(parked_at))) * 86400
FROM outbox_inbox_parked GROUP BY consumer ORDER BY consumer

-- name: consumers (mysql)
SELECT consumer, sum(state <> 'waiting'), sum(state = 'waiting'),
    timestampdiff(MICROSECOND, min(parked_at), utc_timestamp(6)) / 1e6
FROM outbox_inbox_parked GROUP BY consumer ORDER BY consumer

-- name: has_consumer (postgres, sqlite)
SELECT 1 WHERE EXISTS (SELECT 1 FROM outbox_inbox_parked WHERE consumer = {consumer})
    OR EXISTS (SELECT 1 FROM outbox_inbox WHERE consumer = {consumer})
    OR EXISTS (SELECT 1 FROM outbox_inbox_leases WHERE consumer = {consumer})
    OR EXISTS (SELECT 1 FROM outbox_inbox_types WHERE consumer = {consumer})

-- name: has_consumer (mysql)
SELECT 1 FROM DUAL WHERE EXISTS (SELECT 1 FROM outbox_inbox_parked WHERE consumer = {consumer})
    OR EXISTS (SELECT 1 FROM outbox_inbox WHERE consumer = {consumer})
    OR EXISTS (SELECT 1 FROM outbox_inbox_leases WHERE consumer = {consumer})
    OR EXISTS (SELECT 1 FROM outbox_inbox_types WHERE consumer = {consumer})

-- name: holds_key
consumer = {consumer} AND state <> 'waiting'

-- name: holds_key_with_id (sqlite, mysql)
{holds_key} AND event_id IN ({ids})

-- name: holds_key_with_id (postgres)
{holds_key} AND event_id::text IN ({ids})

-- name: inbox_content (sqlite, mysql)
SELECT hex(headers), hex(payload) FROM outbox_inbox_parked WHERE {selected}

-- name: inbox_content (postgres)
SELECT encode(headers, 'hex'), encode(payload, 'hex') FROM outbox_inbox_parked WHERE {selected}

-- name: inbox_discard (postgres)
WITH renewed AS (
    -- A handler locks the claims first too, and in this order. A claim that has been pruned is made again.
    INSERT INTO outbox_inbox (consumer, event_id)
    SELECT consumer, event_id FROM outbox_inbox_parked WHERE {selected} ORDER BY event_id
    ON CONFLICT (consumer, event_id) DO UPDATE SET claimed_at = excluded.claimed_at
    RETURNING event_id
), deleted AS (
    -- This passes over a row that a handler has finished meanwhile, so only what it deletes is copied.
    DELETE FROM outbox_inbox_parked WHERE {selected} AND event_id = ANY (ARRAY(SELECT event_id FROM renewed))
    RETURNING *
), copied AS (
    INSERT INTO outbox_inbox_discarded (consumer, event_id, aggregatetype, aggregateid, type, version, headers, payload,
        error, reason)
    SELECT consumer, event_id, aggregatetype, aggregateid, type, version, headers, payload, error, {reason}
    FROM deleted
    RETURNING 1
)
SELECT count(*) FROM copied

-- name: inbox_discard (sqlite)
INSERT INTO outbox_inbox (consumer, event_id) SELECT consumer, event_id FROM outbox_inbox_parked WHERE {selected}
ON CONFLICT (consumer, event_id) DO UPDATE SET claimed_at = excluded.claimed_at;

INSERT INTO outbox_inbox_discarded (consumer, event_id, aggregatetype, aggregateid, type, version, headers, payload,
    error, reason)
SELECT consumer, event_id, aggregatetype, aggregateid, type, version, headers, payload, error, {reason}
FROM outbox_inbox_parked WHERE {selected} ORDER BY seq;

DELETE FROM outbox_inbox_parked WHERE {selected};
SELECT changes()

-- name: inbox_discard (mysql)
-- A handler locks the claims first too, and in this order. A claim that has been pruned is made again.
INSERT INTO outbox_inbox (consumer, event_id)
SELECT consumer, event_id FROM outbox_inbox_parked WHERE {selected} ORDER BY event_id
ON DUPLICATE KEY UPDATE claimed_at = utc_timestamp(6);

-- The lock passes over a row that a handler has finished meanwhile.
INSERT INTO outbox_inbox_discarded (consumer, event_id, aggregatetype, aggregateid, type, version, headers, payload,
    error, reason)
SELECT consumer, event_id, aggregatetype, aggregateid, type, version, headers, payload, error, {reason}
FROM outbox_inbox_parked WHERE {selected} ORDER BY seq FOR UPDATE;
SET @outbox_copied = row_count(), @outbox_first = last_insert_id();

-- Only what has been copied goes, and not a row that was stored since.
DELETE p FROM outbox_inbox_discarded d STRAIGHT_JOIN outbox_inbox_parked p FORCE INDEX (outbox_inbox_parked_by_id)
    ON p.consumer = d.consumer AND p.event_id = d.event_id
WHERE @outbox_copied > 0 AND d.copy_id >= @outbox_first;
SELECT @outbox_copied

-- name: inbox_events (postgres)
SELECT event_id, aggregatetype, encode(aggregateid, 'hex'), type, version, state, attempts, encode(error, 'hex'), parked_at,
    extract(epoch FROM clock_timestamp() - parked_at),
    (SELECT count(*) FROM outbox_inbox_parked AS later
     WHERE later.consumer = p.consumer AND later.key_hash = p.key_hash AND later.seq > p.seq)
FROM outbox_inbox_parked AS p
WHERE {selected}
ORDER BY seq LIMIT {limit}

-- name: inbox_events (sqlite)
SELECT event_id, aggregatetype, hex(aggregateid), type, version, state, attempts, hex(error), parked_at,
    (julianday() - julianday(parked_at)) * 86400,
    (SELECT count(*) FROM outbox_inbox_parked AS later
     WHERE later.consumer = p.consumer AND later.key_hash = p.key_hash AND later.seq > p.seq)
FROM outbox_inbox_parked AS p
WHERE {selected}
ORDER BY seq LIMIT {limit}

-- name: inbox_events (mysql)
SELECT event_id, aggregatetype, hex(aggregateid), type, version, state, attempts, hex(error),
    concat(parked_at, '+00'),
    timestampdiff(MICROSECOND, parked_at, utc_timestamp(6)) / 1e6,
    (SELECT count(*) FROM outbox_inbox_parked AS later
     WHERE later.consumer = p.consumer AND later.key_hash = p.key_hash AND later.seq > p.seq)
FROM outbox_inbox_parked AS p
WHERE {selected}
ORDER BY seq LIMIT {limit}

-- name: inbox_ids
SELECT event_id FROM outbox_inbox_parked WHERE {selected}

-- name: inbox_retry (postgres)
WITH retried AS (
    UPDATE outbox_inbox_parked SET state = 'waiting', attempts = 0, crashes = 0, due_at = clock_timestamp()
    WHERE {selected}
    RETURNING 1
)
SELECT count(*) FROM retried

-- name: inbox_retry (sqlite)
UPDATE outbox_inbox_parked SET state = 'waiting', attempts = 0, crashes = 0, due_at = strftime('%Y-%m-%dT%H:%M:%fZ')
WHERE {selected};
SELECT changes()

-- name: inbox_retry (mysql)
UPDATE outbox_inbox_parked SET state = 'waiting', attempts = 0, crashes = 0, due_at = utc_timestamp(6)
WHERE {selected};
SELECT row_count()

-- name: stored_events (sqlite, mysql)
-- It ends with the event that takes the payloads to 4 MB.
SELECT seq, event_id, type, version, hex(payload) FROM outbox_inbox_parked JOIN (
    SELECT consumer, event_id, sum(bytes) OVER (ORDER BY seq) - bytes AS earlier FROM (
        SELECT consumer, event_id, seq, length(payload) AS bytes FROM outbox_inbox_parked
        WHERE seq > {after} AND type <> '' ORDER BY seq LIMIT 5000
    ) AS measured
) AS summed USING (consumer, event_id) WHERE earlier < 4000000 ORDER BY seq

-- name: stored_events (postgres)
-- It ends with the event that takes the payloads to 4 MB.
SELECT seq, event_id, type, version, encode(payload, 'hex') FROM outbox_inbox_parked JOIN (
    SELECT consumer, event_id, sum(bytes) OVER (ORDER BY seq) - bytes AS earlier FROM (
        SELECT consumer, event_id, seq, length(payload) AS bytes FROM outbox_inbox_parked
        WHERE seq > {after} AND type <> '' ORDER BY seq LIMIT 5000
    ) AS measured
) AS summed USING (consumer, event_id) WHERE earlier < 4000000 ORDER BY seq
