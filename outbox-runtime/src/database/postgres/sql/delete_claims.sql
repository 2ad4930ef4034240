DELETE FROM outbox_inbox WHERE ctid = ANY (ARRAY (
    SELECT ctid FROM outbox_inbox WHERE consumer = $1 AND claimed_at <= $2::timestamptz ORDER BY claimed_at LIMIT $3::integer))
