INSERT INTO outbox_published (type, version) VALUES {versions}
ON DUPLICATE KEY UPDATE published_at = utc_timestamp(6);
