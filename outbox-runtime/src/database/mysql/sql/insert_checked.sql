INSERT INTO outbox (is_checked, id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers)
VALUES (nullif(?, ''), ?, ?, convert(CAST(? AS binary) USING utf8mb4), ?, ?, convert(CAST(? AS binary) USING utf8mb4),
        replace(?, 'Z', ''), convert(CAST(? AS binary) USING utf8mb4))
