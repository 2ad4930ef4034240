-- It ends with the event that takes the payloads to 4 MB.
SELECT seq, event_id, type, version, hex(payload) FROM outbox_inbox_parked JOIN (
    SELECT consumer, event_id, sum(bytes) OVER (ORDER BY seq) - bytes AS earlier FROM (
        SELECT consumer, event_id, seq, length(payload) AS bytes FROM outbox_inbox_parked
        WHERE seq > {after} AND type <> '' ORDER BY seq LIMIT 5000
    ) AS measured
) AS summed USING (consumer, event_id) WHERE earlier < 4000000 ORDER BY seq
