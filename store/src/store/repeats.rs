//! Tells a command's retry from another command that has its id.

use std::sync::PoisonError;
use std::time::{Duration, SystemTime};

use outbox_runtime::__private::{Driver, parse_time};
use outbox_runtime::Row;
use serde::Deserialize;
use serde_json::Value;

use super::append::Appended;
use crate::aggregate::{Aggregate, stream_of};
use crate::command::Command;
use crate::database;
use crate::error::Error;
use crate::pool::Pool;
use crate::recorded::Stored;

/// Fails for a repeat of a command that the caller's open transaction has recorded.
pub(super) async fn check_once<P: Pool>(
    connection: &mut P::Connection,
    command: &Command,
    appended: Appended,
) -> Result<Appended, Error> {
    if let Some(id) = command.checked_id()? {
        let (open, name) = (
            P::__open_commands(connection).await?,
            [appended.aggregate, &appended.key, id].map(Into::into),
        );
        let mut open = open.lock().unwrap_or_else(PoisonError::into_inner);
        if !appended.is_repeat {
            open.insert(name);
        } else if open.contains(&name) {
            return Err(Error::CommandIdReused {
                aggregate: appended.aggregate,
            });
        }
    }
    Ok(appended)
}

/// Fails unless these are the events that the first try has appended.
pub(super) async fn check_same_events<A: Aggregate>(
    driver: &mut dyn Driver,
    first: &Appended,
    rows: &[Row],
) -> Result<(), Error> {
    let (stream, mut rest) = (stream_of::<A>(&first.key), rows);
    let mut is_same = rows.len() == first.ids.len();
    while is_same && !rest.is_empty() {
        let after = first.version.saturating_sub(rest.len() as u64);
        let page = database::on(driver)?
            .stream_page(stream, after, first.version)
            .await?
            .events;
        is_same = !page.is_empty()
            && page
                .iter()
                .zip(rest)
                .all(|(stored, row)| is_same_event(stored, row));
        rest = &rest[page.len().min(rest.len())..];
    }
    is_same
        .then_some(())
        .ok_or(Error::CommandIdReused { aggregate: A::NAME })
}

/// A retry may come from a build that writes another version, and then only the type can be compared.
fn is_same_event(stored: &Stored, row: &Row) -> bool {
    let (version, payload) = row.__true_form();
    let first = essence(&stored.payload, Some(stored.recorded.occurred_at));
    stored.event_type == row.event_type()
        && (stored.recorded.version != version
            || first == essence(payload, parse_time(row.occurred_at())))
}

/// A payload without what each try makes anew: the event's own time, and the ciphertext of its personal data.
fn essence(payload: &str, occurred_at: Option<SystemTime>) -> Value {
    fn blank(value: &mut Value, occurred_at: Option<SystemTime>) {
        let time = value
            .as_str()
            .map_or_else(|| SystemTime::deserialize(&*value).ok(), parse_time);
        let apart = time.zip(occurred_at).map(|(a, b)| {
            a.duration_since(b)
                .unwrap_or_else(|earlier| earlier.duration())
        });
        match value {
            _ if apart.is_some_and(|apart| apart < Duration::from_millis(1)) => {
                *value = Value::Null
            }
            Value::Object(members) if members.len() == 1 && members.contains_key("sealed") => {
                *value = Value::Null
            }
            Value::Object(members) => members
                .values_mut()
                .for_each(|member| blank(member, occurred_at)),
            Value::Array(items) => items.iter_mut().for_each(|item| blank(item, occurred_at)),
            _ => {}
        }
    }
    let mut value = serde_json::from_str(payload).unwrap_or_default();
    blank(&mut value, occurred_at);
    value
}
