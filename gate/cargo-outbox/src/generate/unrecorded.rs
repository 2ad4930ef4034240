//! Files from before `x-outbox.behaviour`, which stay fresh while their code is unchanged.

use std::collections::BTreeSet;

use outbox_contract::contract::{Contracts, EventVersion};

use super::Build;
use crate::discover::{Code, KeyOrder};
use crate::error::Result;

impl Build {
    /// The versions whose files lack only their record. The dictionary is not tried on their code, which may abort or
    /// loop on one of its values.
    pub fn fresh_without_record(&self, on_disk: &Contracts) -> Result<BTreeSet<EventVersion>> {
        let mut fresh = BTreeSet::new();
        for (id, (found, description)) in &self.events {
            let Some(file) = on_disk
                .get(id)
                .filter(|file| file.metadata.behaviour.is_none())
            else {
                continue;
            };
            for is_alphabetical in [true, false] {
                let (mut code, _) = Code::start(found)?;
                // A file of the first release was made from payloads in alphabetical order.
                if is_alphabetical {
                    code.key_order = KeyOrder::default();
                }
                let mut bare = self
                    .unrecorded(&mut code, id, (found, description), Some(file), &self.names)
                    .map_err(super::unfit(found))?;
                self.keep_not_upcast(id, on_disk, &mut bare);
                if bare == *file {
                    fresh.insert(id.clone());
                    break;
                }
            }
        }
        Ok(fresh)
    }
}
