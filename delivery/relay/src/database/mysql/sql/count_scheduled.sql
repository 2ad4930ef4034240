SELECT events, due, {first}, coalesce(timestampdiff(MICROSECOND, earliest, utc_timestamp(6)) / 1e6, 0) FROM (
    SELECT count(*) AS events, coalesce(sum(due_at <= utc_timestamp(6)), 0) AS due, min(due_at) AS earliest FROM outbox_scheduled
) AS counted
