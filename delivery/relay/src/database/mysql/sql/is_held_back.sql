EXISTS (SELECT 1 FROM outbox_parked b FORCE INDEX (outbox_parked_blockers)
        WHERE b.blocks_key = true AND b.position < o.seq
          AND b.aggregatetype = CAST(o.aggregatetype AS binary) AND b.aggregateid = CAST(o.aggregateid AS binary))
