SELECT 1 FROM {old} WHERE {pending} GROUP BY {lane} HAVING count(*) > 1 LIMIT 1
