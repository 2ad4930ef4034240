-- It ends with the event that takes the payloads and headers to so many bytes.
SELECT {number}, {columns} FROM {table} WHERE {condition} ORDER BY {key}
LIMIT (SELECT count(*) FROM (
    SELECT sum(bytes) OVER (ORDER BY {key} ROWS UNBOUNDED PRECEDING) - bytes AS earlier FROM (
        SELECT {key}, length(CAST(payload AS blob)) + length(CAST(headers AS blob)) AS bytes
        FROM {table} WHERE {condition} ORDER BY {key} LIMIT {events}
    ) AS measured
) AS summed WHERE earlier < {bytes})
