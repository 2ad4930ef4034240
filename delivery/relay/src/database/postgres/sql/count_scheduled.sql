SELECT events, due, {first}, coalesce(extract(epoch FROM now() - earliest), 0) FROM (
    SELECT count(due_at) AS events, count(*) FILTER (WHERE due_at <= now()) AS due, min(greatest(due_at, 'epoch')) AS earliest
    FROM outbox_scheduled
) AS counted
