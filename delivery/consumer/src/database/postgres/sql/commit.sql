-- This fails in any transaction but the one that has claimed, where COMMIT would report success.
SELECT current_setting('outbox.has_claimed')::boolean;
COMMIT;
