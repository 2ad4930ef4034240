SELECT type, version, published_at FROM outbox_published
