INSERT INTO outbox_scheduled (id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers, due_at)
VALUES ($1::text::uuid, $2, $3, $4, $5::text::integer, $6::text::json, $7::text::timestamptz, $8::text::jsonb,
        $9::text::timestamptz)
