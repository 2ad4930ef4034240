SELECT coalesce(pg_current_xact_id_if_assigned()::xid::text, '')
