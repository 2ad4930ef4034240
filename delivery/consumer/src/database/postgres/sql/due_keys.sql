SELECT key_hash
FROM (
    SELECT DISTINCT ON (key_hash) key_hash, seq, state, type, version, due_at
    FROM outbox_inbox_parked WHERE consumer = $1 ORDER BY key_hash, seq
) AS first
WHERE due_at <= now() OR state = 'newer' AND version <= ($2::jsonb->>type)::bigint
ORDER BY seq
LIMIT $3::integer
