INSERT INTO outbox (id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
