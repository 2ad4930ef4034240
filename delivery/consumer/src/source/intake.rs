//! Where a reader puts its messages. It bounds how many are in memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use outbox_broker::error::printable;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};

use super::bookmarks::Keeper;
use super::session::Receipt;
use crate::message::Message;
use crate::monitor::Monitor;

/// Up to this many messages are held, and one counts again for each `SLOT_BYTES` of its size.
const SLOTS: u32 = 4096;
const SLOT_BYTES: usize = 4096;

pub(crate) struct Intake {
    pub keeper: Arc<dyn Keeper>,
    /// The most messages that the broker hands out unacknowledged.
    window: AtomicUsize,
    consumer: &'static str,
    monitor: Monitor,
    slots: Arc<Semaphore>,
    deliveries: mpsc::UnboundedSender<Delivery>,
    is_closed: watch::Sender<bool>,
}

pub(crate) struct Delivery {
    pub message: Arc<Message>,
    pub receipt: Receipt,
    _room: Room,
}

pub(crate) struct Room(
    #[allow(dead_code, reason = "it is held for its drop")] Option<OwnedSemaphorePermit>,
);

impl Intake {
    pub fn new(
        consumer: &'static str,
        monitor: Monitor,
        keeper: Arc<dyn Keeper>,
    ) -> (Self, mpsc::UnboundedReceiver<Delivery>) {
        let (deliveries, receiver) = mpsc::unbounded_channel();
        let slots = Arc::new(Semaphore::new(SLOTS as usize));
        (
            Self {
                keeper,
                window: AtomicUsize::new(usize::MAX),
                consumer,
                monitor,
                slots,
                deliveries,
                is_closed: watch::Sender::new(false),
            },
            receiver,
        )
    }

    pub async fn send(&self, message: Message, receipt: Receipt) {
        let room = self.room_for(&message).await;
        self.put(message, receipt, room);
    }

    pub async fn room_for(&self, message: &Message) -> Room {
        let slots = u32::try_from(1 + message.bytes / SLOT_BYTES)
            .unwrap_or(SLOTS)
            .min(SLOTS);
        Room(Arc::clone(&self.slots).acquire_many_owned(slots).await.ok())
    }

    pub fn put(&self, message: Message, receipt: Receipt, room: Room) {
        let _ = self.deliveries.send(Delivery {
            message: Arc::new(message),
            receipt,
            _room: room,
        });
    }

    pub fn set_window(&self, messages: usize) {
        self.window.store(messages, Ordering::Relaxed);
    }

    /// Whether hardly another message can come before one is finished.
    pub fn is_full(&self) -> bool {
        let limit = self.window.load(Ordering::Relaxed).min(SLOTS as usize);
        SLOTS as usize - self.slots.available_permits() >= limit - limit / 10
    }

    /// Tells the reader to acknowledge what is finished, and to leave.
    pub fn close(&self) {
        self.is_closed.send_replace(true);
    }

    pub fn is_closed(&self) -> bool {
        *self.is_closed.borrow()
    }

    pub async fn closed(&self) {
        let _ = self
            .is_closed
            .subscribe()
            .wait_for(|is_closed| *is_closed)
            .await;
    }

    pub fn report(&self, error: Option<&str>) {
        self.monitor.report(
            self.consumer,
            |stats| &mut stats.source_error,
            error.map(printable),
        );
    }
}
