-- Not ON DUPLICATE KEY UPDATE, which counts a duplicate as a row on a connection with CLIENT_FOUND_ROWS.
INSERT IGNORE INTO outbox_inbox (consumer, event_id) VALUES (CAST(? AS binary), ?)
