INSERT INTO outbox_published (type, version, published_at)
SELECT column1, column2, strftime('%Y-%m-%dT%H:%M:%fZ') FROM (VALUES {versions}) AS published WHERE TRUE
ON CONFLICT (type, version) DO UPDATE SET published_at = excluded.published_at;
