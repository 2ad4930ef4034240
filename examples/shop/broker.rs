//! A broker in memory, so that the shop needs no server.

use std::sync::{Arc, Mutex};

use outbox_relay::{Failure, Message, Sink};

/// Stores every message, and fails to confirm the first.
#[derive(Clone, Default)]
pub struct FlakyBroker(Arc<Mutex<Vec<Message>>>);

impl FlakyBroker {
    pub fn take(&self) -> Vec<Message> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

impl Sink for FlakyBroker {
    async fn publish(&self, message: &Message) -> Result<(), Failure> {
        let mut stored = self.0.lock().unwrap();
        stored.push(message.clone());
        if stored.len() == 1 {
            Err(Failure::outage("the confirm was lost"))
        } else {
            Ok(())
        }
    }
}
