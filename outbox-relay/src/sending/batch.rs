//! Gathers concurrent publishes into batches, for a destination that handles one batch at a time.

use tokio::sync::{mpsc, oneshot};

use super::failure::Failure;

pub(super) type Reply = oneshot::Sender<Result<(), Failure>>;

/// The queue is as long as the events in flight, which the schedule bounds.
pub(super) struct Batcher<T>(mpsc::UnboundedSender<(T, Reply)>);

/// Each is all that was sent since the last was taken.
pub(super) struct Batches<T>(mpsc::UnboundedReceiver<(T, Reply)>);

impl<T> Batcher<T> {
    /// Spawns the task that handles the batches. It ends when this is dropped.
    pub fn spawn<F: Future<Output = ()> + Send + 'static>(task: impl FnOnce(Batches<T>) -> F) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        tokio::spawn(task(Batches(receiver)));
        Self(sender)
    }

    pub fn send(&self, item: T) -> impl Future<Output = Result<(), Failure>> + use<T> {
        let (reply, answer) = oneshot::channel();
        let _ = self.0.send((item, reply));
        async { answer.await.unwrap_or_else(|_| Err(Failure::outage("the publisher has stopped"))) }
    }
}

impl<T> Batches<T> {
    pub async fn next(&mut self) -> Option<Vec<(T, Reply)>> {
        let mut batch = Vec::new();
        (self.0.recv_many(&mut batch, usize::MAX).await > 0).then_some(batch)
    }
}
