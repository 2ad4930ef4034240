//! The SQL of the operations that are written once.

use super::connection::MySql;
use crate::database::script::statements;

statements! { MySql:
    dead {
        count_dead, dead, dead_ids, dead_payload, discard, is_among, is_dead, is_dead_with_id, is_parked,
        lock_parked, release, retry, undelivered,
    }
    find {
        find, find_claims, has_id, has_key_bytes,
    }
    history {
        count_retained, has_id, last_retained, occurred_before, occurred_since, page, published,
    }
    inbox {
        claimed, consumers, has_consumer, holds_key, holds_key_with_id, inbox_content, inbox_discard, inbox_events,
        inbox_ids, inbox_retry, inbox_tables, stored_events,
    }
    leases {
        give_up_lease, lock_leases, renew_lease,
    }
    scheduled {
        count_scheduled, enqueue_due, scheduled_table, until_due,
    }
    status {
        live_relays, next_events, pending_types,
    }
    topics {
        remember_partitions,
    }
    upkeep {
        backlog, delete_expired, forget_vanished, has_expired, has_vanished, lock_parked, release,
    }
}
