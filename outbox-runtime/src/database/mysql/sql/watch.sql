SELECT CAST(coalesce(max(seq), 0) AS char), '' FROM outbox
