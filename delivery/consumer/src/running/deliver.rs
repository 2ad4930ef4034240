//! Takes in one event that the application has brought.

use std::sync::Arc;

use outbox_runtime::__private::Backoff;

use crate::error::Error;
use crate::handler::Handler;
use crate::handling::outcome::{Outcome, TxError};
use crate::handling::receive::Feed;
use crate::handling::worker::Worker;
use crate::message::Message;

/// After this many lost conflicts, the caller hears of it.
const TRIES: u32 = 6;

/// The work goes on in a task of its own if the caller gives up, as a webhook's client or a relay may.
pub(crate) async fn deliver<H: Handler>(
    worker: Arc<Worker<H>>,
    message: Message,
) -> Result<Outcome, Error> {
    if worker.skips(&message, &worker.types_of_others(&[&message]).await?) {
        return Ok(Outcome::Skipped);
    }
    if worker.room() == 0 {
        return Err(Error::Full {
            limit: worker.settings.max_parked,
        });
    }
    let place = Arc::clone(&worker.deliveries).acquire_owned().await;
    let work = async move {
        let _place = place;
        let (message, mut tries) = (Arc::new(message), 1);
        loop {
            match receive(&worker, &message).await {
                Ok(outcome) => return Ok(outcome),
                Err(TxError::Outage(error)) => return Err(error),
                Err(TxError::Conflict(error)) if tries == TRIES => return Err(error),
                Err(_) => tokio::time::sleep(Backoff::OUTAGE.after(tries)).await,
            }
            tries += 1;
        }
    };
    tokio::spawn(work).await.map_err(|error| {
        if error.is_panic() {
            Error::Panicked
        } else {
            Error::Stopped
        }
    })?
}

/// It also handles what is due of the key's stored events, so that the caller need not wait for the upkeep to.
async fn receive<H: Handler>(
    worker: &Worker<H>,
    message: &Arc<Message>,
) -> Result<Outcome, TxError> {
    let mut feed = One(Arc::clone(message), Outcome::Duplicate);
    worker.receive(&mut feed).await?;
    let One(_, outcome) = feed;
    if !matches!(outcome, Outcome::Waiting | Outcome::Duplicate) {
        return Ok(outcome);
    }
    Ok(worker
        .resume(&message.key_hash, Some(message.id))
        .await?
        .watched
        .unwrap_or(outcome))
}

/// An event, and what has come of it.
struct One(Arc<Message>, Outcome);

impl Feed for One {
    fn messages(&self) -> Vec<Arc<Message>> {
        vec![Arc::clone(&self.0)]
    }

    fn finish(&mut self, mut outcomes: Vec<Outcome>) {
        self.1 = outcomes.remove(0);
    }
}
