-- The age is asked again, since a claim may be renewed while this waits for it.
DELETE FROM outbox_inbox WHERE claimed_at <= $2::timestamptz AND ctid = ANY (ARRAY (
    SELECT ctid FROM outbox_inbox WHERE consumer = $1 AND claimed_at <= $2::timestamptz ORDER BY claimed_at LIMIT $3::integer))
