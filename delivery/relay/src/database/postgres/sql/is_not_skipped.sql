-- To walk a range of events takes a quarter of the time that looking each one up does, and often none is wanted.
(SELECT highest - lowest > 10 * events
        OR EXISTS (SELECT FROM outbox o WHERE o.seq BETWEEN lowest AND highest AND NOT {is_skipped})
 FROM span)
AND (SELECT {is_skipped} FROM outbox o WHERE o.seq = outbox_queue.seq) IS NOT TRUE
