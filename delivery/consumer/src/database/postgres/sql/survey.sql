SELECT count(*)::text, (count(*) FILTER (WHERE state <> 'waiting'))::text,
    coalesce(extract(epoch FROM now() - min(parked_at))::text, ''),
    coalesce(extract(epoch FROM min(due_at) FILTER (WHERE due_at > now()) - now())::text, '')
FROM outbox_inbox_parked
WHERE consumer = $1
