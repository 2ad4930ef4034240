left(sha2(aggregatetype, 256), 32) NOT IN ({hashes})
AND left(sha2(concat(aggregatetype, '/', aggregateid), 256), 32) NOT IN ({hashes})
