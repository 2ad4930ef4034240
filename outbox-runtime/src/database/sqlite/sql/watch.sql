SELECT CAST(coalesce(max(seq), 0) AS text), '' FROM outbox
