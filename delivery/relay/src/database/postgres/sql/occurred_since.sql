occurred_at >= '{time}'
