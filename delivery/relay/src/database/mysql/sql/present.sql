SELECT seq FROM outbox WHERE seq IN ({seqs})
