//! One structured CloudEvent a line. An event is confirmed once its line is flushed, and in a file once that is synced.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::io::AsyncWriteExt;

use super::batch::{Batcher, Batches, outcome};
use super::transport::{Sending, Transport};
use crate::message::Message;
use outbox_broker::sink::{Failure, Verdict};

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
    let file = redirected().map(Arc::new);
    // An earlier run may have ended in the middle of a line, as on a full disk.
    let mut starts_a_line = file
        .as_deref()
        .is_none_or(|file| ends_a_line(file).unwrap_or(false));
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
                if !std::mem::replace(&mut starts_a_line, true) {
                    lines.push(b'\n');
                }
                batch
                    .iter()
                    .flat_map(|(run, _)| run)
                    .try_for_each(|message| message.write_line(&mut lines))?;
                output.write_all(&lines).await?;
                output.flush().await?;
                match file.clone() {
                    Some(file) => tokio::task::spawn_blocking(move || file.sync_data()).await?,
                    None => Ok(()),
                }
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

/// Standard output, if it is a regular file.
fn redirected() -> Option<File> {
    #[cfg(unix)]
    let output = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned();
    #[cfg(windows)]
    let output = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned();
    let file = File::from(output.ok()?);
    file.metadata().ok()?.is_file().then_some(file)
}

/// Standard output is open for writing only. Where it cannot be opened again, the caller adds an empty line.
fn ends_a_line(output: &File) -> io::Result<bool> {
    if output.metadata()?.len() == 0 {
        return Ok(true);
    }
    let (mut file, mut last) = (File::open("/proc/self/fd/1")?, [0]);
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut last)?;
    Ok(last == *b"\n")
}
