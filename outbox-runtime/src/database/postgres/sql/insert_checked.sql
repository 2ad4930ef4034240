INSERT INTO outbox (id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers, key_partition)
VALUES ($1::text::uuid, $2, $3, $4, $5::text::integer, $6::text::json, $7::text::timestamptz, $8::text::jsonb,
        $9::text::smallint)
