WITH first AS MATERIALIZED (
    SELECT FROM outbox_inbox_parked
    WHERE consumer = $1 AND event_id = $2::uuid AND attempts = $3::integer AND crashes = $4::integer
        AND (due_at <= clock_timestamp() OR state = 'newer')
    FOR UPDATE SKIP LOCKED
)
UPDATE outbox_inbox_parked
SET crashes = crashes + 1, due_at = clock_timestamp() + $6::float8 * interval '1 second',
    state = CASE state WHEN 'newer' THEN 'waiting' ELSE state END
WHERE consumer = $1 AND event_id = ANY (ARRAY(SELECT json_array_elements_text($5::json)::uuid)) AND EXISTS (SELECT FROM first)
