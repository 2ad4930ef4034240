//! Numbers, strings and constants.

use serde_json::Value;

use super::at::At;
use super::mismatch::{Kind, Mismatch};
use crate::json::integer;
use crate::prover;
use crate::shape::{Alt, Floats, Integers, Keys, Text};

type Fault = Option<(Kind, Option<Value>)>;

/// `None` if the reader's alternative is for another kind of value.
pub fn compare(at: At, written: &Alt, read: &Alt) -> Option<Vec<Mismatch>> {
    let fault = match (written, read) {
        (Alt::Null, Alt::Null) | (Alt::Bool, Alt::Bool) => None,
        (
            Alt::Const(..),
            Alt::Text(Text {
                format: Some(_), ..
            }),
        ) => return None,
        (Alt::Const(value, _), _) if at.reader.fits(read, value) => None,
        (Alt::Integer(written), Alt::Integer(read)) => written
            .outside(*read)
            .map(|number| (Kind::Integer, Some(integer(number)))),
        (Alt::Integer(written), Alt::Float(read)) => integers_as_floats(*written, *read),
        (Alt::Float(written), Alt::Float(read)) => floats(*written, *read),
        (Alt::Text(written), Alt::Text(read)) => text(written, read),
        (Alt::Text(_), Alt::Other) => Some((Kind::Shadowed, Some("some text".into()))),
        _ => return None,
    };
    Some(
        fault
            .map(|(kind, example)| at.mismatch(kind, example))
            .into_iter()
            .collect(),
    )
}

/// A key that is written and that the reader may refuse, and whether one could be made.
pub fn keys(written: &Keys, read: &Keys) -> Fault {
    let as_key = |number: i128| {
        Some(Value::from(if number == i128::MAX {
            u128::MAX.to_string()
        } else {
            number.to_string()
        }))
    };
    match (written, read) {
        (Keys::Integer(written), Keys::Integer(read)) => written
            .outside(*read)
            .map(|number| (Kind::MapKey, as_key(number))),
        (Keys::Text(written), Keys::Text(read)) => {
            text(written, read).map(|(_, key)| (Kind::MapKey, key))
        }
        (Keys::Integer(_), Keys::Text(read)) if *read == Text::ALL => None,
        _ => Some((Kind::MapKey, written.example().map(Value::from))),
    }
}

fn integers_as_floats(written: Integers, read: Floats) -> Fault {
    let refused = written
        .outside(read.whole())
        .map(|number| (Kind::Float, number));
    refused
        .or_else(|| {
            written
                .outside(read.exact())
                .map(|number| (Kind::Precision, number))
        })
        .map(|(kind, number)| (kind, Some(integer(number))))
}

fn floats(written: Floats, read: Floats) -> Fault {
    let candidates = [read.max + 1.5, read.min - 1.5, written.max, written.min];
    if let Some(number) = candidates
        .into_iter()
        .find(|number| written.admits(*number) && !read.admits(*number))
    {
        return Some((Kind::Float, Some(number.into())));
    }
    let fine = [
        0.123_456_789_012,
        written.min.next_up(),
        written.max.next_down(),
    ]
    .into_iter()
    .find(|number| written.admits(*number));
    (read.single && !written.single).then(|| (Kind::Precision, fine.map(Value::from)))
}

fn text(written: &Text, read: &Text) -> Fault {
    if written == read || *read == Text::ALL {
        return None;
    }
    if !written.format_fits(read) {
        // An address of the other family is the one that is refused.
        let extreme = read.format.as_deref() == Some("ipv6");
        return Some((
            Kind::Text,
            written
                .members(&["some text"], extreme)
                .next()
                .map(Value::from),
        ));
    }
    let too_long = usize::try_from(read.max)
        .ok()
        .filter(|max| *max < 10_000)
        .map(|max| "a".repeat(max + 1))
        .unwrap_or_default();
    if let Some(refused) = written
        .members(&[&too_long, "some text"], false)
        .find(|text| !read.admits(text))
    {
        return Some((Kind::Text, Some(refused.into())));
    }
    (!prover::covers(&read.constraints(), &written.constraints()))
        .then_some((Kind::Undecided, None))
}
