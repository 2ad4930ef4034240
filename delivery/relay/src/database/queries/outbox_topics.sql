-- name: remember_partitions (postgres)
INSERT INTO outbox_topics AS t (topic, cluster, used, available) VALUES ({topic}, {cluster}, {available}, {available})
ON CONFLICT (topic, cluster) DO UPDATE SET used = least(t.used, {available}), available = {available} WHERE t.available <> {available};
SELECT used FROM outbox_topics WHERE topic = {topic} AND cluster = {cluster}

-- name: remember_partitions (sqlite)
INSERT INTO outbox_topics AS t (topic, cluster, used, available) VALUES ({topic}, {cluster}, {available}, {available})
ON CONFLICT (topic, cluster) DO UPDATE SET used = min(t.used, {available}), available = {available} WHERE t.available <> {available};
SELECT used FROM outbox_topics WHERE topic = {topic} AND cluster = {cluster}

-- name: remember_partitions (mysql)
INSERT INTO outbox_topics (topic, cluster, used, available) VALUES ({topic}, {cluster}, {available}, {available})
ON DUPLICATE KEY UPDATE used = least(used, {available}), available = {available};
SELECT used FROM outbox_topics WHERE topic = {topic} AND cluster = {cluster}
