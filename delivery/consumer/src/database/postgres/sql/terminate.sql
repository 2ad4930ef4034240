SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_xid::text = $1
