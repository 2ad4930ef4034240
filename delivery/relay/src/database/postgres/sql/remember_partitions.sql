INSERT INTO outbox_topics AS t (topic, used, available) VALUES ({topic}, {available}, {available})
ON CONFLICT (topic) DO UPDATE SET used = least(t.used, {available}), available = {available} WHERE t.available <> {available};
SELECT used FROM outbox_topics WHERE topic = {topic}
