seq IN ({seqs}) AND id::text IN ({ids})
