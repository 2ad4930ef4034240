SELECT coalesce(max(position), 0) FROM outbox_retained
