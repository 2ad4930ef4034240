//! Publishes one batch on a channel, as persistent, mandatory and confirmed messages.
//!
//! The broker acknowledges a message that no queue took, after returning it. lapin attaches a returned message to
//! whichever confirm comes next, so a batch's returns are matched by id once all of its confirms are in.

use std::borrow::Cow;
use std::collections::HashSet;

use lapin::options::BasicPublishOptions;
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::{BasicProperties, Channel, Confirmation};

use crate::message::Message;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Answer {
    Taken,
    Unroutable,
    /// By at least one queue. Others may have taken it.
    Refused,
}

/// The messages have one routing key, and there is at least one.
pub(super) async fn publish(
    channel: &Channel,
    exchange: &ShortString,
    messages: &[Message],
) -> lapin::Result<Vec<Answer>> {
    let (topic, options) = (
        messages[0].topic(),
        BasicPublishOptions {
            mandatory: true,
            ..Default::default()
        },
    );
    let sends = messages.iter().map(|message| async {
        let (exchange, key) = (exchange.clone(), topic.as_str().into());
        channel
            .basic_publish(
                exchange,
                key,
                options,
                message.payload(),
                properties(message),
            )
            .await?
            .await
    });
    let mut confirms = futures_util::future::join_all(sends).await;
    // Later messages fail only with "the channel is closed", so the broker's own error comes first.
    if let Some(index) = confirms
        .iter()
        .position(|confirm| confirm.as_ref().is_err_and(lapin::Error::is_amqp_error))
    {
        confirms.swap(0, index);
    }
    let confirms = confirms.into_iter().collect::<lapin::Result<Vec<_>>>()?;
    let acknowledged: Vec<bool> = confirms.iter().map(Confirmation::is_ack).collect();
    let returned = confirms
        .into_iter()
        .filter_map(Confirmation::take_message)
        .chain(channel.wait_for_confirms().await?);
    let returned: HashSet<_> = returned
        .filter_map(|message| Some(message.properties.message_id().as_ref()?.to_string()))
        .collect();
    let answers = messages
        .iter()
        .zip(acknowledged)
        .map(|(message, acknowledged)| {
            if !returned.is_empty() && returned.contains(&message.id().to_string()) {
                Answer::Unroutable
            } else if acknowledged {
                Answer::Taken
            } else {
                Answer::Refused
            }
        });
    Ok(answers.collect())
}

/// Properties cannot span frames, and the broker closes the connection over a frame that is too large.
pub(super) fn fits_a_frame(message: &Message, frame_max: u32) -> bool {
    /// No event's headers come near the broker's default.
    const AMPLE: u32 = 131_072;
    /// The frame's own fields, and the properties beside the headers.
    const FIXED: usize = 81;
    let sizes = || table(message).map(|(name, value)| name.len() + value.len() + 6);
    frame_max >= AMPLE || FIXED + sizes().sum::<usize>() <= frame_max as usize
}

/// Reads "message size 9 is larger than configured max size 8". The broker does not say which message it means.
pub(super) fn size_limit(error: &str) -> Option<usize> {
    let (_, rest) = error.split_once("is larger than")?;
    rest.split(|character: char| !character.is_ascii_digit())
        .find_map(|number| number.parse().ok())
}

/// Names fit a short string: the relay and the table limit them.
fn properties(message: &Message) -> BasicProperties {
    let mut headers = FieldTable::default();
    for (name, value) in table(message) {
        headers.insert((*name).into(), AMQPValue::LongString((*value).into()));
    }
    BasicProperties::default()
        .with_delivery_mode(2)
        .with_content_type("application/json".into())
        .with_message_id(message.id().to_string().into())
        .with_headers(headers)
}

fn table(message: &Message) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
    message.headers().filter(|(name, _)| name != "content-type")
}
