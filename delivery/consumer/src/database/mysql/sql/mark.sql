-- The lock names this session. Its id would not do, since a server that restarts gives that to another.
SET wait_timeout = CAST(? AS unsigned), @outbox_lock = if(get_lock(?, 0), ?, 'outbox')
