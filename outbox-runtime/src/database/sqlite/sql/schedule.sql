INSERT INTO outbox_scheduled (id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers, due_at)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
