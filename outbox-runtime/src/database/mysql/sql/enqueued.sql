-- Through binary, so that the bytes are not converted to the connection's character set.
SELECT CAST(CAST(type AS binary) AS char), CAST(version AS char), CAST(CAST(payload AS binary) AS char)
FROM outbox WHERE seq > CAST(? AS signed) ORDER BY seq
