-- A visible row without a stamp is this transaction's own, and will commit after the others.
SELECT type, version::text, payload::text FROM outbox LEFT JOIN outbox_queue q USING (seq)
WHERE seq > $1::bigint
  AND ($2 IN ('', q.xmin::text) OR q.seq IS NULL AND $2 = pg_current_xact_id_if_assigned()::xid::text)
ORDER BY position, seq
