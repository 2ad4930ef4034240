INSERT INTO outbox_inbox_parked (consumer, event_id, key_hash, aggregatetype, aggregateid, type, version, headers,
    payload, state, error, attempts, crashes, due_at)
SELECT ?, id, key_hash, aggregatetype, unhex(aggregateid), type, version, unhex(headers), unhex(payload), new_state,
    unhex(new_error), new_attempts, new_crashes,
    utc_timestamp(6) + INTERVAL CAST(nullif(due_in, 'null') AS decimal(20, 3)) * 1000000 MICROSECOND
FROM json_table(?, '$[*]' COLUMNS (
    n FOR ORDINALITY,
    id varchar(36) PATH '$.id',
    key_hash varchar(64) PATH '$.key_hash',
    aggregatetype text PATH '$.aggregate',
    aggregateid longtext PATH '$.key',
    type text PATH '$.type',
    version bigint PATH '$.version',
    headers longtext PATH '$.headers',
    payload longtext PATH '$.payload',
    new_state varchar(8) PATH '$.state',
    new_error longtext PATH '$.error',
    new_attempts integer PATH '$.attempts',
    new_crashes integer PATH '$.crashes',
    due_in varchar(32) PATH '$.due_in')) AS batch
ORDER BY n
ON DUPLICATE KEY UPDATE event_id = event_id
