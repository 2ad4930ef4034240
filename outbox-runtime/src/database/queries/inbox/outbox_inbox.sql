-- name: delete_claims (postgres)
-- The age is asked again, since a claim may be renewed while this waits for it.
DELETE FROM outbox_inbox WHERE claimed_at <= $2::timestamptz AND ctid = ANY (ARRAY (
    SELECT ctid FROM outbox_inbox WHERE consumer = $1 AND claimed_at <= $2::timestamptz ORDER BY claimed_at LIMIT $3::integer))

-- name: delete_claims (sqlite)
DELETE FROM outbox_inbox WHERE consumer = ?1 AND event_id IN (
    SELECT event_id FROM outbox_inbox WHERE consumer = ?1 AND claimed_at <= ?2 ORDER BY claimed_at LIMIT CAST(?3 AS integer))

-- name: delete_claims (mysql)
-- The age is asked again, since a claim may have been renewed.
DELETE outbox_inbox
FROM json_table(?, '$[*]' COLUMNS (id varchar(36) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$')) AS ids
STRAIGHT_JOIN outbox_inbox FORCE INDEX (PRIMARY) ON consumer = CAST(? AS binary) AND event_id = ids.id
WHERE claimed_at <= ?

-- name: insert_claim (postgres)
INSERT INTO outbox_inbox (consumer, event_id) VALUES ($1, $2::uuid) ON CONFLICT DO NOTHING

-- name: insert_claim (sqlite)
INSERT INTO outbox_inbox (consumer, event_id) VALUES (?, ?) ON CONFLICT DO NOTHING

-- name: insert_claim (mysql)
-- Not ON DUPLICATE KEY UPDATE, which counts a duplicate as a row on a connection with CLIENT_FOUND_ROWS.
INSERT IGNORE INTO outbox_inbox (consumer, event_id) VALUES (CAST(? AS binary), ?)

-- name: old_claims (mysql)
SELECT CAST(event_id AS char) FROM outbox_inbox
WHERE consumer = CAST(? AS binary) AND claimed_at <= ? ORDER BY claimed_at LIMIT ?

-- name: claim (postgres)
WITH claimed AS (
    -- In one order, so that two instances with the same events cannot deadlock.
    INSERT INTO outbox_inbox (consumer, event_id, digest)
    SELECT $1, key::uuid, value::bigint FROM json_each_text($2::json) ORDER BY 2
    ON CONFLICT DO NOTHING
    RETURNING event_id
)
SELECT pg_current_xact_id()::xid::text,
    (SELECT coalesce(string_agg(event_id::text, ','), '') FROM claimed),
    (SELECT coalesce(string_agg(hash, ','), '') FROM json_array_elements_text($3::json) AS hash,
        LATERAL (SELECT FROM outbox_inbox_parked WHERE consumer = $1 AND key_hash = hash ORDER BY seq LIMIT 1) AS first),
    set_config('idle_in_transaction_session_timeout', $4, true)
        || set_config('outbox.has_claimed', 'true', true)
        || set_config('lock_timeout', current_setting('outbox.lock_timeout'), true)

-- name: claim (sqlite)
INSERT INTO outbox_inbox (consumer, event_id, digest) SELECT ?1, key, value FROM json_each(?2) WHERE true
ON CONFLICT DO NOTHING
RETURNING event_id

-- name: claim (mysql)
-- Not ON DUPLICATE KEY UPDATE, which counts a duplicate as a row on a connection with CLIENT_FOUND_ROWS. In one order,
-- so that two instances with the same events seldom deadlock.
INSERT IGNORE INTO outbox_inbox (consumer, claimed_by, event_id, digest)
SELECT ?, unhex(?), id, 0
FROM json_table(?, '$[*]' COLUMNS (id varchar(36) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$')) AS ids
ORDER BY id

-- name: digests (postgres)
-- Asked with `=`, a plan that was made for a new table would read all of the consumer's claims each time.
SELECT event_id::text, coalesce(digest::text, '') FROM json_array_elements_text($2::json) AS id, LATERAL (
    SELECT consumer, event_id, digest FROM outbox_inbox WHERE (consumer, event_id) >= ($1, id::uuid)
    ORDER BY consumer, event_id LIMIT 1
) AS nearest WHERE consumer = $1 AND event_id = id::uuid

-- name: digests (sqlite)
SELECT event_id, coalesce(CAST(digest AS text), '') FROM outbox_inbox
WHERE consumer = ?1 AND event_id IN (SELECT value FROM json_each(?2))

-- name: digests (mysql)
SELECT event_id, coalesce(CAST(digest AS char), '')
FROM (SELECT CAST(? AS char(200)) AS name) AS given
STRAIGHT_JOIN json_table(?, '$[*]' COLUMNS (id varchar(36) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$')) AS ids
STRAIGHT_JOIN outbox_inbox FORCE INDEX (PRIMARY) ON consumer = name AND event_id = ids.id

-- name: finish_claims (mysql)
UPDATE (SELECT CAST(? AS char(200)) AS name, CAST(? AS char(32)) AS token) AS given
STRAIGHT_JOIN json_table(?, '$[*]' COLUMNS (
    id varchar(36) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$[0]', new_digest bigint PATH '$[1]')) AS ids
STRAIGHT_JOIN outbox_inbox FORCE INDEX (PRIMARY) ON consumer = name AND event_id = ids.id
SET digest = new_digest
WHERE claimed_by = unhex(token)

-- name: newest_claim (postgres)
SELECT CAST(event_id AS text) FROM outbox_inbox WHERE consumer = $1 ORDER BY claimed_at DESC LIMIT 1

-- name: newest_claim (sqlite)
SELECT CAST(event_id AS text) FROM outbox_inbox WHERE consumer = ?1 ORDER BY claimed_at DESC LIMIT 1

-- name: newest_claim (mysql)
SELECT CAST(event_id AS char) FROM outbox_inbox WHERE consumer = ? ORDER BY claimed_at DESC LIMIT 1

-- name: own_claims (mysql)
SELECT event_id
FROM (SELECT CAST(? AS char(200)) AS name, CAST(? AS char(32)) AS token) AS given
STRAIGHT_JOIN json_table(?, '$[*]' COLUMNS (id varchar(36) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$')) AS ids
STRAIGHT_JOIN outbox_inbox FORCE INDEX (PRIMARY) ON consumer = name AND event_id = ids.id
WHERE claimed_by = unhex(token)

-- name: renew_claims (sqlite)
INSERT INTO outbox_inbox (consumer, event_id) SELECT ?1, value FROM json_each(?2) WHERE true
ON CONFLICT (consumer, event_id) DO UPDATE SET claimed_at = excluded.claimed_at

-- name: renew_claims (mysql)
INSERT INTO outbox_inbox (consumer, claimed_by, event_id)
SELECT ?, unhex(?), id
FROM json_table(?, '$[*]' COLUMNS (id varchar(36) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$')) AS ids
ORDER BY id
ON DUPLICATE KEY UPDATE claimed_at = utc_timestamp(6), claimed_by = values(claimed_by)

-- name: take_over (mysql)
-- Claims that a handler's DDL has committed, and whose session has given up.
UPDATE (SELECT CAST(? AS char(200)) AS name, CAST(? AS char(32)) AS token) AS given
STRAIGHT_JOIN json_table(?, '$[*]' COLUMNS (id varchar(36) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$')) AS ids
STRAIGHT_JOIN outbox_inbox FORCE INDEX (PRIMARY) ON consumer = name AND event_id = ids.id
SET claimed_by = unhex(token), claimed_at = utc_timestamp(6)
WHERE digest = 0 AND is_used_lock(lower(hex(claimed_by))) IS NULL

-- name: unpark (postgres)
WITH renewed AS (
    -- The claims come first, as they do for a duplicate that arrives meanwhile.
    INSERT INTO outbox_inbox (consumer, event_id)
    SELECT $1, id::uuid FROM json_array_elements_text($2::json) AS id ORDER BY 2
    ON CONFLICT (consumer, event_id) DO UPDATE SET claimed_at = excluded.claimed_at
    RETURNING event_id
), deleted AS (
    DELETE FROM outbox_inbox_parked WHERE consumer = $1 AND event_id = ANY (ARRAY(SELECT event_id FROM renewed))
    RETURNING 1
)
SELECT pg_current_xact_id()::xid::text, (SELECT count(*)::text FROM deleted),
    set_config('idle_in_transaction_session_timeout', $3, true)
        || set_config('outbox.has_claimed', 'true', true)
        || set_config('lock_timeout', current_setting('outbox.lock_timeout'), true)

-- name: unpark (sqlite)
DELETE FROM outbox_inbox_parked WHERE consumer = ?1 AND event_id IN (SELECT value FROM json_each(?2))

-- name: unpark (mysql)
DELETE outbox_inbox_parked
FROM (SELECT CAST(? AS char(200)) AS name) AS given
STRAIGHT_JOIN json_table(?, '$[*]' COLUMNS (id varchar(36) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$')) AS ids
STRAIGHT_JOIN outbox_inbox_parked FORCE INDEX (outbox_inbox_parked_by_id) ON consumer = name AND event_id = ids.id

-- name: claimed (postgres)
-- Asked with `IN`, a plan for a table without statistics would read all of the consumer's claims for each page.
SELECT event_id FROM unnest(ARRAY[{ids}]::uuid[]) AS id, LATERAL (
    SELECT consumer, event_id FROM outbox_inbox WHERE (consumer, event_id) >= ({consumer}, id)
    ORDER BY consumer, event_id LIMIT 1
) AS nearest WHERE consumer = {consumer} AND event_id = id

-- name: claimed (sqlite)
SELECT event_id FROM outbox_inbox WHERE consumer = {consumer} AND event_id IN ({ids})

-- name: claimed (mysql)
SELECT event_id FROM outbox_inbox FORCE INDEX (PRIMARY) WHERE consumer = {consumer} AND event_id IN ({ids})

-- name: find_claims (sqlite, mysql)
SELECT 'claimed', event_id, NULL, NULL, NULL, NULL, {claimed_at}, NULL, consumer, 0
FROM outbox_inbox c WHERE lower(event_id) IN ({ids})
    AND NOT EXISTS (SELECT 1 FROM outbox_inbox_parked p WHERE p.consumer = c.consumer AND p.event_id = c.event_id)
    AND NOT EXISTS (SELECT 1 FROM outbox_inbox_discarded d WHERE d.consumer = c.consumer AND d.event_id = c.event_id)
ORDER BY claimed_at

-- name: find_claims (postgres)
SELECT 'claimed', event_id, NULL, NULL, NULL, NULL, {claimed_at}, NULL, consumer, 0
FROM outbox_inbox c WHERE event_id::text IN ({ids})
    AND NOT EXISTS (SELECT 1 FROM outbox_inbox_parked p WHERE p.consumer = c.consumer AND p.event_id = c.event_id)
    AND NOT EXISTS (SELECT 1 FROM outbox_inbox_discarded d WHERE d.consumer = c.consumer AND d.event_id = c.event_id)
ORDER BY claimed_at
