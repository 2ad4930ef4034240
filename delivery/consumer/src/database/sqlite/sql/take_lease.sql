INSERT INTO outbox_inbox_leases (consumer, holder, expires_at)
VALUES (?1, ?2, strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '+' || ?3 || ' seconds'))
ON CONFLICT (consumer) DO UPDATE SET holder = excluded.holder, expires_at = excluded.expires_at
WHERE holder = excluded.holder OR expires_at < strftime('%Y-%m-%dT%H:%M:%fZ')
