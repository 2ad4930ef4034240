aggregateid = x'{key}'
