seq IN ({seqs}) AND lower(id) IN ({ids})
