INSERT INTO outbox_retained (position, expires_at, {EVENT_COLUMNS})
SELECT d.column1, statement_timestamp() + interval '{seconds} seconds', {EVENT_COLUMNS}
FROM (VALUES {positions_and_seqs}) AS d CROSS JOIN outbox o WHERE o.seq = d.column2
ON CONFLICT DO NOTHING;
