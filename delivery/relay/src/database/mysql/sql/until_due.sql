SELECT timestampdiff(MICROSECOND, utc_timestamp(6), min(due_at)) / 1e6 FROM outbox_scheduled
