SELECT format('GRANT %s ON %s TO %I;', string_agg(privilege, ', '), name, current_user)
FROM (VALUES ('outbox', 'SELECT,DELETE'),
             ('outbox_queue', 'SELECT,INSERT,DELETE'),
             ('outbox_position', 'SELECT,UPDATE'),
             ('outbox_parked', 'SELECT,INSERT,DELETE'),
             ('outbox_epoch', 'SELECT,UPDATE'),
             ('outbox_published', 'SELECT,INSERT,UPDATE'),
             ('outbox_retained', 'SELECT,INSERT,DELETE'),
             ('outbox_projection_status', 'SELECT'),
             ('outbox_relays', 'SELECT,INSERT,UPDATE,DELETE')) AS needs (name, privileges),
     string_to_table(privileges, ',') AS privilege
WHERE NOT has_table_privilege(name, privilege)
GROUP BY name ORDER BY name
