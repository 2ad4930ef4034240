INSERT INTO outbox_published (type, version, published_at)
SELECT column1, column2, statement_timestamp() FROM (VALUES {versions}) AS published
ON CONFLICT (type, version) DO UPDATE SET published_at = excluded.published_at;
