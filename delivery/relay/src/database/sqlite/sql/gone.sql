SELECT d.column1 FROM (VALUES {seqs}) AS d WHERE (SELECT 1 FROM outbox o WHERE o.seq = d.column1) IS NULL
