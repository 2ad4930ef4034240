SELECT format('GRANT %s ON %s TO %I;', string_agg(privilege, ', '), name, current_user)
FROM unnest(ARRAY['outbox_inbox', 'outbox_inbox_parked', 'outbox_inbox_leases', 'outbox_inbox_types', 'outbox_inbox_positions']) AS name,
    unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) AS privilege
WHERE NOT has_table_privilege(name, privilege)
    AND NOT (privilege = 'DELETE' AND name IN ('outbox_inbox_types', 'outbox_inbox_positions'))
GROUP BY name
ORDER BY name
