-- A stored time as RFC 3339. strftime reads every form that the table allows, also February 31, but keeps only
-- milliseconds.
iif({column} GLOB strftime('%Y-%m-%dT%H:%M:%S', julianday(substr({column}, 1, 19))) || '.*[0-9]Z', {column},
    strftime('%Y-%m-%dT%H:%M:%fZ', julianday({column})))
