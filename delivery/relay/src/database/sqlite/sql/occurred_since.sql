julianday(occurred_at) >= julianday('{time}')
