occurred_at < '{time}'
