SELECT type, version, concat(published_at, '+00') FROM outbox_published
