//! Turns the messages of PostgreSQL's pgoutput plugin, protocol 1, into a transaction's events. This module has no I/O.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use outbox_runtime::__private::{BESIDE, EVENT_COLUMNS};

use crate::database::queue;
use crate::message::{Load, Message, Naming, Receipt};
use crate::record::{Cells, Record};

struct Table {
    is_queue: bool,
    /// The index of each wanted column in the table's rows.
    places: Vec<usize>,
}

#[derive(PartialEq, Eq)]
pub(super) enum Progress {
    Unchanged,
    /// With this message, the transaction has become one that only a scan can deal with.
    GivenUp,
}

/// The decoding state of one replication connection.
pub(super) struct Decoder {
    tables: HashMap<u32, Table>,
    naming: Arc<Naming>,
    limit: Load,
    /// `None` once the transaction has something that only a scan can deal with.
    transaction: Option<Transaction>,
}

#[derive(Default)]
struct Transaction {
    xid: u32,
    /// The inserted events that have no queue position yet, by `seq`.
    rows: HashMap<i64, Record>,
    stamped: Vec<Message>,
    load: Load,
}

/// The id and the schema of the table that a message describes.
pub(super) fn described_table(mut message: Bytes) -> Option<(u32, String)> {
    (message.try_get_u8().ok()? == b'R').then_some(())?;
    let id = message.try_get_u32().ok()?;
    let schema = message.split(|byte| *byte == 0).next()?;
    Some((id, String::from_utf8_lossy(schema).into_owned()))
}

/// The id of the table that a message inserts into.
pub(super) fn inserted_table(mut message: Bytes) -> Option<u32> {
    (message.try_get_u8().ok()? == b'I').then_some(())?;
    message.try_get_u32().ok()
}

impl Decoder {
    pub fn new(naming: Arc<Naming>, limit: Load) -> Self {
        Self {
            tables: HashMap::new(),
            naming,
            limit,
            transaction: None,
        }
    }

    pub fn begin(&mut self, xid: u32) {
        self.transaction = Some(Transaction {
            xid,
            ..Transaction::default()
        });
    }

    pub fn read(&mut self, message: Bytes) -> Progress {
        if self.try_read(message).is_none() && self.transaction.take().is_some() {
            Progress::GivenUp
        } else {
            Progress::Unchanged
        }
    }

    /// The transaction's events in order, or `None` if a scan must read them from the table.
    pub fn commit(&mut self) -> Option<Vec<Message>> {
        self.transaction
            .take()
            .filter(|transaction| transaction.rows.is_empty())
            .map(|transaction| transaction.stamped)
    }

    fn try_read(&mut self, mut message: Bytes) -> Option<()> {
        match message.try_get_u8().ok()? {
            b'R' => self.relation(message),
            b'I' => self.insert(message),
            // A relay's deletes can be ignored. A delete after an insert may remove the inserted event, so a scan must
            // decide.
            b'D' => (self.transaction.as_ref()?.load == Load::default()).then_some(()),
            // The origin of a transaction, and the name of a type.
            b'O' | b'Y' => Some(()),
            _ => None,
        }
    }

    fn relation(&mut self, mut message: Bytes) -> Option<()> {
        let id = message.try_get_u32().ok()?;
        self.tables.remove(&id);
        let (_schema, name, _identity) = (
            text(&mut message)?,
            text(&mut message)?,
            message.try_get_u8().ok()?,
        );
        let columns = (0..message.try_get_u16().ok()?).map(|_| {
            let (_flags, name, _type) = (
                message.try_get_u8().ok()?,
                text(&mut message)?,
                message.try_get_u64().ok()?,
            );
            Some(name)
        });
        let columns = columns.collect::<Option<Vec<_>>>()?;
        let is_queue = name == "outbox_queue";
        let places = wanted(is_queue).map(|wanted| columns.iter().position(|name| name == wanted));
        let places = places
            .collect::<Option<_>>()
            .filter(|_| is_queue || name == "outbox" || name == BESIDE)?;
        self.tables.insert(id, Table { is_queue, places });
        Some(())
    }

    fn insert(&mut self, mut message: Bytes) -> Option<()> {
        let (transaction, size) = (self.transaction.as_mut()?, message.len());
        let (table, _new) = (
            self.tables.get(&message.try_get_u32().ok()?)?,
            message.try_get_u8().ok()?,
        );
        let values = (0..message.try_get_u16().ok()?).map(|_| match message.try_get_u8().ok()? {
            b'n' => Some(Bytes::new()),
            b't' => {
                let length = usize::try_from(message.try_get_u32().ok()?).ok()?;
                (length <= message.len()).then(|| message.split_to(length))
            }
            _ => None,
        });
        let values = values.collect::<Option<Vec<_>>>()?;
        let row = table
            .places
            .iter()
            .map(|place| values.get(*place).cloned())
            .collect::<Option<Vec<_>>>()?;
        let row = Record(Box::new(row));
        let seq = row.parse(0).ok()?;
        if table.is_queue {
            let (position, partition) = (
                row.parse(1).ok()?,
                row.parse(2).ok().filter(|partition| *partition < 64)?,
            );
            let receipt = Receipt {
                position,
                seq,
                partition,
                id: None,
                xid: Some(transaction.xid),
                scan: None,
            };
            transaction.stamped.push(
                queue::message(receipt, &transaction.rows.remove(&seq)?, 1, &self.naming).ok()?,
            );
        } else {
            (!transaction.load.reaches(1, self.limit)).then_some(())?;
            transaction.load = Load {
                events: transaction.load.events + 1,
                bytes: transaction.load.bytes + size,
            };
            transaction.rows.insert(seq, row);
        }
        Some(())
    }
}

/// The columns that are read of each table, `seq` first.
fn wanted(is_queue: bool) -> impl Iterator<Item = &'static str> {
    ["seq"].into_iter().chain(
        if is_queue {
            "position, partition"
        } else {
            EVENT_COLUMNS
        }
        .split(", "),
    )
}

fn text(message: &mut Bytes) -> Option<Bytes> {
    let text = message.split_to(message.iter().position(|byte| *byte == 0)?);
    message.advance(1);
    Some(text)
}

impl Cells for Vec<Bytes> {
    fn cell(&self, column: usize) -> Option<&[u8]> {
        self.get(column).map(AsRef::as_ref)
    }
}

#[cfg(test)]
mod tests {
    use bytes::BufMut;

    use super::*;

    /// The two messages for a table and one row of it, with the columns in any order and one unknown.
    fn table(random: &mut fastrand::Rng, id: u32, name: &str, values: &[&str]) -> [Vec<u8>; 2] {
        let mut columns: Vec<_> = wanted(name == "outbox_queue")
            .zip(values)
            .chain([("extra", &"")])
            .collect();
        random.shuffle(&mut columns);
        let count = u16::try_from(columns.len()).unwrap().to_be_bytes();
        let mut relation = [
            b"R",
            &id.to_be_bytes()[..],
            b"public\0",
            name.as_bytes(),
            b"\0d",
            &count,
        ]
        .concat();
        let mut insert = [b"I", &id.to_be_bytes()[..], b"N", &count].concat();
        for (name, value) in columns {
            relation.extend([b"\0", name.as_bytes(), &[0; 9]].concat());
            insert.put_u8(b't');
            insert.put_u32(value.len().try_into().unwrap());
            insert.extend(value.bytes());
        }
        [relation, insert]
    }

    fn decode(messages: &[Vec<u8>]) -> Option<Vec<Message>> {
        let mut decoder = Decoder::new(
            Arc::default(),
            Load {
                events: 10,
                bytes: 10_000,
            },
        );
        decoder.begin(7);
        messages
            .iter()
            .for_each(|message| _ = decoder.read(message.clone().into()));
        decoder.commit()
    }

    #[test]
    fn whole_messages_give_the_event_and_damaged_ones_never_panic() {
        for seed in 0..3000 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let payload: String = (0..random.usize(..40)).map(|_| random.char(..)).collect();
            let id = uuid::Uuid::from_u128(random.u128(..)).to_string();
            let event = [
                "5",
                &id,
                "order",
                "k",
                "Noted",
                "2",
                &payload,
                "2026-03-03 10:00:00+00",
                "{}",
            ];
            let mut messages = [
                table(random, 1, "outbox", &event),
                table(random, 2, "outbox_queue", &["5", "9", "63"]),
            ]
            .concat();
            let event = &decode(&messages).unwrap()[0];
            assert_eq!(
                (event.id().to_string(), event.position(), event.payload()),
                (id, 9, payload.as_bytes())
            );

            let damaged = &mut messages[random.usize(..4)];
            let place = random.usize(..damaged.len());
            if random.bool() {
                damaged[place] = random.u8(..);
                decode(&messages);
            } else {
                damaged.truncate(place);
                assert!(decode(&messages).is_none(), "seed {seed}");
            }
        }
    }
}
