UPDATE outbox_relays_lock SET single = single;
