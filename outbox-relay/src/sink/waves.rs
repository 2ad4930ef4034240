//! Gathers concurrent publishes into waves, for a destination that handles one wave at a time.

use tokio::sync::{mpsc, oneshot};

use super::Failure;

pub(super) type Reply = oneshot::Sender<Result<(), Failure>>;

/// The queue is as long as the events in flight, which the schedule bounds.
pub(super) struct Waves<T>(mpsc::UnboundedSender<(T, Reply)>);

pub(super) struct Shore<T>(mpsc::UnboundedReceiver<(T, Reply)>);

impl<T> Waves<T> {
    /// Spawns the task that handles the waves. It ends when this is dropped.
    pub fn spawn<F: Future<Output = ()> + Send + 'static>(task: impl FnOnce(Shore<T>) -> F) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        tokio::spawn(task(Shore(receiver)));
        Self(sender)
    }

    pub fn send(&self, item: T) -> impl Future<Output = Result<(), Failure>> + use<T> {
        let (reply, answer) = oneshot::channel();
        let _ = self.0.send((item, reply));
        async { answer.await.unwrap_or_else(|_| Err(Failure::outage("the publisher has stopped"))) }
    }
}

impl<T> Shore<T> {
    pub async fn next(&mut self) -> Option<Vec<(T, Reply)>> {
        let mut wave = Vec::new();
        (self.0.recv_many(&mut wave, usize::MAX).await > 0).then_some(wave)
    }
}
