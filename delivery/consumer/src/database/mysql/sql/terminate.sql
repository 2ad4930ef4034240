-- Not prepared, since MySQL then gives no answer.
KILL CONNECTION @outbox_session
