(SELECT seq FROM outbox WHERE {window} > 0 AND seq > {after} ORDER BY seq LIMIT 1 OFFSET {window})
