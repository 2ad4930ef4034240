SELECT o.id, o.aggregatetype, o.aggregateid, o.type, o.version, p.reason, p.parked_at,
       CASE WHEN p.blocks_key THEN coalesce(w.events, 0) ELSE 0 END
FROM (SELECT * FROM outbox_parked WHERE {selected} ORDER BY position LIMIT {limit}) AS p
JOIN outbox o ON o.seq = p.seq
LEFT JOIN (SELECT aggregatetype, aggregateid, count(*) AS events FROM outbox_parked WHERE reason IS NULL GROUP BY 1, 2) AS w
    ON w.aggregatetype = p.aggregatetype AND w.aggregateid = p.aggregateid
ORDER BY p.position
