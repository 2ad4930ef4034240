SELECT CAST(worker AS text), CAST(workers AS text), CAST(position AS text), coalesce(error, ''),
       CASE WHEN built THEN 'yes' ELSE '' END
FROM outbox_projections p WHERE name = $1 AND version = CAST($2 AS bigint) ORDER BY p.worker
