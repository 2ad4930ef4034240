INSERT INTO outbox_inbox_leases (consumer, holder, expires_at)
VALUES (?, ?, utc_timestamp(6) + INTERVAL CAST(? AS decimal(20, 3)) * 1000000 MICROSECOND)
ON DUPLICATE KEY UPDATE
    holder = if(holder = values(holder) OR expires_at < utc_timestamp(6), values(holder), holder),
    expires_at = if(holder = values(holder) OR expires_at < utc_timestamp(6), values(expires_at), expires_at)
