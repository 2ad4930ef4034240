INSERT INTO outbox_scheduled (id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers, due_at, is_checked)
VALUES (?, ?, convert(CAST(? AS binary) USING utf8mb4), ?, ?, convert(CAST(? AS binary) USING utf8mb4),
        replace(?, 'Z', ''), convert(CAST(? AS binary) USING utf8mb4), replace(?, 'Z', ''), true)
