//! Updates a projection one stream at a time.

use outbox_runtime::Connection;

use super::AnyProjection;
use crate::database;
use crate::encryption::keys::Keys;
use crate::error::Error;
use crate::recorded::Stream;

/// Gives an inline projection the events of one stream that it has not had. Appends and the projector both come
/// through here, and the applied version is locked meanwhile, so neither repeats the other.
pub(crate) async fn apply_stream<C: Connection>(
    projection: &dyn AnyProjection<C>,
    keys: &Keys,
    db: &mut C,
    stream: Stream<'_>,
) -> Result<(), Error> {
    let Some(mut applied) = database::on(db.driver())?
        .lock_applied(projection.id(), stream)
        .await?
    else {
        return Ok(());
    };
    let mut goes_on = true;
    while goes_on {
        let page = database::on(db.driver())?
            .stream_page(stream, applied, u64::MAX)
            .await?;
        (applied, goes_on) = (applied + page.events.len() as u64, page.is_full);
        projection.apply(db, keys, page.events).await?;
    }
    database::on(db.driver())?
        .set_applied(projection.id(), stream, applied)
        .await
}
