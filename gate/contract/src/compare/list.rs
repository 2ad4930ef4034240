//! Lists, sets, arrays and tuples.

use super::at::{At, Recurse};
use super::mismatch::{Kind, Mismatch};
use crate::shape::{List, Slot};

pub fn compare(at: At, recurse: &mut Recurse, written: &List, read: &List) -> Vec<Mismatch> {
    let mut found = Vec::new();
    if written.min < read.min || written.max > read.max {
        let length = if written.min < read.min {
            written.min
        } else {
            written.min.max(read.max + 1)
        };
        let always = written.max < read.min || written.min > read.max;
        found.push(Mismatch {
            always,
            ..at.mismatch(Kind::Length, at.writer.list_of(written, length))
        });
    }
    if read.unique && !written.unique && written.max > 1 {
        found.push(at.mismatch(
            Kind::DuplicateItems,
            at.writer.list_of(written, written.min.max(2)),
        ));
    }
    let positions = written.prefix.len().max(read.prefix.len());
    for index in (0..=positions).filter(|index| (*index as u64) < written.max.min(read.max)) {
        let slot = Slot::Item(index);
        let step = if index == positions {
            "/*".to_owned()
        } else {
            slot.step()
        };
        found.extend(at.lift(
            &recurse(written.item(index), read.item(index)),
            &slot,
            &step,
            (index as u64) < written.min,
        ));
    }
    found
}
