SELECT CAST(version AS text) FROM outbox_projections p WHERE name = $1 AND built ORDER BY p.version DESC LIMIT 1
