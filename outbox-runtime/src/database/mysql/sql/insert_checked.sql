INSERT INTO outbox (id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers, is_checked)
VALUES (?, ?, convert(CAST(? AS binary) USING utf8mb4), ?, ?, convert(CAST(? AS binary) USING utf8mb4),
        replace(?, 'Z', ''), convert(CAST(? AS binary) USING utf8mb4), true)
