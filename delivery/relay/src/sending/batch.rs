//! Gathers concurrent publishes into batches, for a destination that handles one batch at a time.

use std::sync::{Mutex, PoisonError};

use tokio::sync::{mpsc, oneshot};

use outbox_broker::sink::Failure;

pub(super) type Reply = oneshot::Sender<Result<(), Failure>>;

/// The queue is as long as the events in flight, which the schedule bounds. Its task ends when this is dropped.
pub(super) struct Batcher<T>(Mutex<mpsc::UnboundedSender<(T, Reply)>>);

/// Each is all that was sent since the last was taken.
pub(super) struct Batches<T>(mpsc::UnboundedReceiver<(T, Reply)>);

impl<T> Batcher<T> {
    pub fn new() -> Self {
        Self(Mutex::new(mpsc::unbounded_channel().0))
    }

    /// Spawns `task` to handle the batches, unless it is running. So it is started again after a panic.
    pub fn send<F: Future<Output = ()> + Send + 'static>(
        &self,
        item: T,
        task: impl FnOnce(Batches<T>) -> F,
    ) -> oneshot::Receiver<Result<(), Failure>> {
        let mut queue = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if queue.is_closed() {
            let (sender, receiver) = mpsc::unbounded_channel();
            tokio::spawn(task(Batches(receiver)));
            *queue = sender;
        }
        let (reply, answer) = oneshot::channel();
        let _ = queue.send((item, reply));
        answer
    }
}

impl<T> Batches<T> {
    pub async fn next(&mut self) -> Option<Vec<(T, Reply)>> {
        let mut batch = Vec::new();
        (self.0.recv_many(&mut batch, usize::MAX).await > 0).then_some(batch)
    }
}

pub(super) async fn outcome(answer: oneshot::Receiver<Result<(), Failure>>) -> Result<(), Failure> {
    answer.await.unwrap_or_else(|_| {
        Err(Failure::outage(
            "the publisher has panicked, and is started again",
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::{Batcher, Batches, outcome};

    async fn serve(mut batches: Batches<bool>) {
        while let Some(batch) = batches.next().await {
            for (is_sound, reply) in batch {
                assert!(is_sound);
                reply.send(Ok(())).unwrap();
            }
        }
    }

    #[tokio::test]
    async fn a_task_that_panics_is_started_again() {
        let batcher = Batcher::new();
        assert!(outcome(batcher.send(false, serve)).await.is_err());
        assert!(outcome(batcher.send(true, serve)).await.is_ok());
    }
}
