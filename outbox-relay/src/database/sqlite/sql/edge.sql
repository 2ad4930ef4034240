(SELECT seq FROM outbox WHERE seq > {after} ORDER BY seq LIMIT {skips} OFFSET {window})
