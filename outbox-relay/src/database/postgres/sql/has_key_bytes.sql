aggregateid = decode('{key}', 'hex')
