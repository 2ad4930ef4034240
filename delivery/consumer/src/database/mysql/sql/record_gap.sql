UPDATE (SELECT CAST(? AS char(200)) AS name, CAST(? AS char(300) CHARACTER SET utf8mb4) COLLATE utf8mb4_bin AS place) AS given
STRAIGHT_JOIN outbox_inbox_positions ON consumer = name AND source = place
SET gap = ? WHERE position >= 0
