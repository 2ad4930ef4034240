//! One structured CloudEvent a line. An event is confirmed once its line is flushed.

use futures_util::future::BoxFuture;
use tokio::io::AsyncWriteExt;

use super::batch::{Batcher, Batches, outcome};
use super::failure::{Failure, Verdict};
use super::transport::{Sending, Transport};
use crate::message::Message;

pub(super) struct Stdout(Batcher<Vec<Message>>);

impl Stdout {
    pub fn new() -> Self {
        Self(Batcher::new())
    }
}

impl Transport for Stdout {
    fn send<'a>(&'a self, message: &'a Message) -> Sending<'a> {
        Box::pin(outcome(self.0.send(vec![message.clone()], write)))
    }

    fn send_run<'a>(&'a self, run: &'a [Message]) -> BoxFuture<'a, Result<usize, Failure>> {
        let written = outcome(self.0.send(run.to_vec(), write));
        Box::pin(async { written.await.map(|()| run.len()) })
    }
}

async fn write(mut batches: Batches<Vec<Message>>) {
    let (mut output, mut outcome) = (tokio::io::stdout(), Ok(()));
    while let Some(batch) = batches.next().await {
        // After a failure the output may end in half a line, so nothing more is written.
        if outcome.is_ok() {
            let written = async {
                let mut lines = Vec::with_capacity(
                    batch
                        .iter()
                        .flat_map(|(run, _)| run)
                        .map(Message::weight)
                        .sum(),
                );
                batch
                    .iter()
                    .flat_map(|(run, _)| run)
                    .try_for_each(|message| message.write_line(&mut lines))?;
                output.write_all(&lines).await?;
                output.flush().await
            };
            outcome = written.await.map_err(|error| Failure {
                verdict: Verdict::Closed,
                ..Failure::outage(error)
            });
        }
        for (_, reply) in batch {
            let _ = reply.send(outcome.clone());
        }
    }
}
