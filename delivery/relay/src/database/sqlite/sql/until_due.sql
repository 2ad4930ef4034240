SELECT (min(julianday(due_at)) - julianday()) * 86400 FROM outbox_scheduled
