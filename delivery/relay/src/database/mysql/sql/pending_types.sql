SELECT CAST(type AS binary), version, count(*) FROM outbox GROUP BY 1, 2 ORDER BY 1, 2
