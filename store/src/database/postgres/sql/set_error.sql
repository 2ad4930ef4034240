UPDATE outbox_projections SET error = nullif($3, '') WHERE name = $1 AND version = CAST($2 AS bigint) AND worker = 0
