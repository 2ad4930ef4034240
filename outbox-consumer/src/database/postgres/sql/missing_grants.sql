SELECT format('GRANT %s ON %s TO %I;', string_agg(privilege, ', '), name, current_user)
FROM unnest(ARRAY['outbox_inbox', 'outbox_inbox_parked', 'outbox_inbox_leases']) AS name,
    unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) AS privilege
WHERE NOT has_table_privilege(name, privilege)
GROUP BY name
ORDER BY name
