SELECT type, version, count(*) FROM outbox GROUP BY 1, 2 ORDER BY 1, 2
