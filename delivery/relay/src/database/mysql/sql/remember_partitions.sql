INSERT INTO outbox_topics (topic, used, available) VALUES ({topic}, {available}, {available})
ON DUPLICATE KEY UPDATE used = least(used, {available}), available = {available};
SELECT used FROM outbox_topics WHERE topic = {topic}
