SELECT *, {edge} FROM ({watermark});

SELECT seq, seq, 0,
       EXISTS (SELECT 1 FROM outbox_parked b WHERE b.blocks_key AND b.position < o.seq
               AND b.aggregatetype = o.aggregatetype AND b.aggregateid = o.aggregateid),
       before + size, {columns}
FROM (
    SELECT seq, size, sum(size) OVER (ORDER BY seq) - size AS before FROM (
        SELECT seq, length(CAST(payload AS blob)) + length(CAST(headers AS blob)) AS size FROM outbox
        WHERE seq > {after} AND seq <= coalesce({edge}, 9223372036854775807) AND {is_mine} AND {is_not_skipped}
          AND seq NOT IN ({held}) AND seq NOT IN (SELECT seq FROM outbox_parked)
        ORDER BY seq LIMIT {events}))
CROSS JOIN outbox o USING (seq) WHERE before < {bytes}
