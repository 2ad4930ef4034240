UPDATE outbox_inbox_parked SET state = 'waiting', attempts = 0, crashes = 0, due_at = utc_timestamp(6)
WHERE {selected};
SELECT row_count()
