occurred_at < CAST(replace('{time}', 'Z', '') AS datetime(6))
