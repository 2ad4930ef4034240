//! Files from before `x-outbox.behaviour`, which stay fresh while their code is unchanged.

use outbox_contract::contract::Contracts;

use super::{Build, probe};
use crate::discover::{Code, KeyOrder};
use crate::error::Result;

impl Build {
    /// Where a file lacks only its record, puts the file in `new`. Gives what `new` had there.
    pub fn set_records_aside(&self, on_disk: &Contracts, new: &mut Contracts) -> Result<Contracts> {
        let mut aside = Contracts::new();
        for (id, (found, description)) in &self.events {
            let file = on_disk
                .get(id)
                .filter(|file| file.metadata.behaviour.is_none());
            let (Some(file), Some(contract)) = (file, new.get_mut(id)) else {
                continue;
            };
            let mut bare = contract.clone();
            bare.metadata.behaviour = None;
            if bare != *file {
                // Such a file was made from payloads in alphabetical order.
                let (mut code, _) = Code::start(found)?;
                code.key_order = KeyOrder::default();
                let names = probe::Names::of(&self.sources);
                bare = self.unrecorded(&mut code, id, (found, description), Some(file), &names)?;
            }
            if bare == *file {
                aside.insert(id.clone(), std::mem::replace(contract, bare));
            }
        }
        Ok(aside)
    }
}
