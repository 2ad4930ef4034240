UPDATE outbox_inbox_positions SET gap = ?3 WHERE consumer = ?1 AND source = ?2 AND position >= 0
