SELECT key_hash FROM outbox_inbox_parked AS first
WHERE seq IN (SELECT min(seq) FROM outbox_inbox_parked WHERE consumer = ?1 GROUP BY key_hash)
    AND (due_at <= strftime('%Y-%m-%dT%H:%M:%fZ')
        OR state = 'newer' AND version <= (SELECT value FROM json_each(?2) WHERE key = first.type))
ORDER BY seq
LIMIT CAST(?3 AS integer)
