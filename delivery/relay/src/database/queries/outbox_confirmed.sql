-- name: confirmations_of
SELECT seq, id, destination, name FROM outbox_confirmed WHERE id IN ({ids}) ORDER BY name

-- name: confirmations_of_retried
DELETE FROM outbox_confirmed WHERE NOT EXISTS (SELECT 1 FROM outbox o WHERE o.seq = outbox_confirmed.seq);
SELECT seq, id, destination, name FROM outbox_confirmed c WHERE NOT EXISTS (SELECT 1 FROM outbox_parked p WHERE p.seq = c.seq)

-- name: store_confirmations (postgres, sqlite)
INSERT INTO outbox_confirmed (seq, id, destination, name) VALUES {rows} ON CONFLICT DO NOTHING

-- name: store_confirmations (mysql)
INSERT IGNORE INTO outbox_confirmed (seq, id, destination, name) VALUES {rows}
