outbox o FORCE INDEX (PRIMARY) WHERE o.seq IN ({seqs}) AND lower(o.id) IN ({ids})
