-- A failed set-up shows under the projection's own name, unless that version has been set up since.
SELECT replace(name, ' (not set up)', ''), CAST(version AS text), CASE WHEN building THEN '1' ELSE '' END,
       CAST(lag AS text), coalesce(error, '')
FROM outbox_projection_status s
WHERE NOT EXISTS (SELECT 1 FROM outbox_projection_status r WHERE r.name || ' (not set up)' = s.name AND r.version = s.version)
ORDER BY 1, s.version
