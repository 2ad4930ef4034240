SELECT '' FROM outbox_inbox_parked FORCE INDEX (outbox_inbox_parked_by_id)
WHERE consumer = ? AND event_id = ? AND attempts = CAST(? AS signed) AND crashes = CAST(? AS signed)
    AND (due_at <= utc_timestamp(6) OR state = 'newer')
FOR UPDATE SKIP LOCKED
