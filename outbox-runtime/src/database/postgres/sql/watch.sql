SELECT coalesce(max(seq), 0)::text, pg_current_xact_id()::xid::text FROM outbox
