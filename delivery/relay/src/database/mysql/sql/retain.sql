INSERT INTO outbox_retained (expires_at, {EVENT_COLUMNS})
SELECT utc_timestamp(6) + INTERVAL {microseconds} MICROSECOND, {EVENT_COLUMNS}
FROM {selected} ORDER BY o.seq FOR UPDATE;
