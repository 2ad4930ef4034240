//! The fault that makes delivery "at least once".

use std::sync::atomic::{AtomicBool, Ordering};

use outbox_relay::{Failure, Message, Sink};

/// Passes every message on, and fails to confirm the first.
pub struct LosesOneConfirm<S> {
    sink: S,
    has_lost: AtomicBool,
}

impl<S> LosesOneConfirm<S> {
    pub fn new(sink: S) -> Self {
        Self {
            sink,
            has_lost: AtomicBool::new(false),
        }
    }
}

impl<S: Sink> Sink for LosesOneConfirm<S> {
    async fn publish(&self, message: &Message) -> Result<(), Failure> {
        self.sink.publish(message).await?;
        if self.has_lost.swap(true, Ordering::Relaxed) {
            Ok(())
        } else {
            Err(Failure::outage("the confirm was lost"))
        }
    }

    fn concurrency(&self) -> usize {
        self.sink.concurrency()
    }
}
