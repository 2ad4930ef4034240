consumer = {consumer} AND state <> 'waiting'
