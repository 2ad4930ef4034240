SELECT epoch, EXISTS (SELECT 1 FROM outbox WHERE {is_witness}),
       (SELECT concat(seq, ' ', crc32(id)) FROM outbox ORDER BY seq LIMIT 1),
       (SELECT concat(seq, ' ', crc32(id)) FROM outbox ORDER BY seq DESC LIMIT 1),
       (SELECT concat(seq, ' ', crc32(id)) FROM outbox WHERE seq <= {middle} ORDER BY seq DESC LIMIT 1),
       EXISTS (SELECT 1 FROM outbox WHERE {is_reused}), @@log_bin, @@innodb_flush_log_at_trx_commit = 0
FROM outbox_epoch;

-- Above the cursor, a row that is not wanted comes without its event. In a gap it does not come.
SELECT q.seq, q.seq, q.key_partition,
       if(EXISTS (SELECT 1 FROM outbox_parked WHERE blocks_key = true), {is_held_back}, false),
       q.earlier + q.size, {columns}
FROM (
    SELECT seq, key_partition, size, sum(size) OVER (ORDER BY seq ROWS UNBOUNDED PRECEDING) - size AS earlier FROM (
        SELECT seq, key_partition, if({is_wanted}, length(payload) + length(headers), 0) AS size
        FROM outbox o FORCE INDEX (PRIMARY)
        WHERE {is_unread} ORDER BY seq LIMIT {events}
    ) AS measured
) AS q
LEFT JOIN outbox o FORCE INDEX (PRIMARY) ON q.size > 0 AND o.seq = q.seq
WHERE q.earlier < {bytes}
