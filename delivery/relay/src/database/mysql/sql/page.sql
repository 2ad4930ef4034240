-- It ends with the event that takes the payloads and headers to so many bytes.
SELECT {number}, {columns} FROM (
    SELECT place, sum(bytes) OVER (ORDER BY place ROWS UNBOUNDED PRECEDING) - bytes AS earlier FROM (
        SELECT {key} AS place, length(payload) + length(headers) AS bytes
        FROM {table} WHERE {condition} ORDER BY {key} LIMIT {events}
    ) AS measured
) AS summed
STRAIGHT_JOIN {table} ON {key} = place WHERE earlier < {bytes} ORDER BY place
