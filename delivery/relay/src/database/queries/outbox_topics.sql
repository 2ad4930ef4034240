-- name: remember_partitions (postgres)
INSERT INTO outbox_topics AS t (topic, used, available) VALUES ({topic}, {available}, {available})
ON CONFLICT (topic) DO UPDATE SET used = least(t.used, {available}), available = {available} WHERE t.available <> {available};
SELECT used FROM outbox_topics WHERE topic = {topic}

-- name: remember_partitions (sqlite)
INSERT INTO outbox_topics AS t (topic, used, available) VALUES ({topic}, {available}, {available})
ON CONFLICT (topic) DO UPDATE SET used = min(t.used, {available}), available = {available} WHERE t.available <> {available};
SELECT used FROM outbox_topics WHERE topic = {topic}

-- name: remember_partitions (mysql)
INSERT INTO outbox_topics (topic, used, available) VALUES ({topic}, {available}, {available})
ON DUPLICATE KEY UPDATE used = least(used, {available}), available = {available};
SELECT used FROM outbox_topics WHERE topic = {topic}
