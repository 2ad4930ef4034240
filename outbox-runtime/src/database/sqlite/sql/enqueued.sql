SELECT type, CAST(version AS text), payload FROM outbox WHERE seq > ? ORDER BY seq
