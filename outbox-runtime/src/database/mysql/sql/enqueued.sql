SELECT CAST(type AS char), CAST(version AS char), CAST(payload AS char) FROM outbox WHERE seq > ? ORDER BY seq
