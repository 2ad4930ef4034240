//! One structured CloudEvent a line. An event is confirmed once its line is flushed.

use std::sync::OnceLock;

use tokio::io::AsyncWriteExt;

use super::waves::{Shore, Waves};
use super::{Failure, Sending, Transport, Verdict};
use crate::Message;

pub(super) struct Stdout(OnceLock<Waves<Vec<Message>>>);

impl Stdout {
    pub fn new() -> Self {
        Self(OnceLock::new())
    }
}

impl Transport for Stdout {
    fn send<'a>(&'a self, run: &'a [Message]) -> Sending<'a> {
        Box::pin(self.0.get_or_init(|| Waves::spawn(write)).send(run.to_vec()))
    }
}

async fn write(mut shore: Shore<Vec<Message>>) {
    let (mut output, mut outcome) = (tokio::io::stdout(), Ok(()));
    while let Some(wave) = shore.next().await {
        // After a failure the output may end in half a line, so nothing more is written.
        if outcome.is_ok() {
            let written = async {
                let mut lines = Vec::with_capacity(wave.iter().flat_map(|(run, _)| run).map(Message::weight).sum());
                wave.iter().flat_map(|(run, _)| run).try_for_each(|message| message.write_line(&mut lines))?;
                output.write_all(&lines).await?;
                output.flush().await
            };
            outcome = written.await.map_err(|error| Failure { verdict: Verdict::Closed, ..Failure::outage(error) });
        }
        for (_, reply) in wave {
            let _ = reply.send(outcome.clone());
        }
    }
}
