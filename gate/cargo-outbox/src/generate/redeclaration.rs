//! One version that several crates declare, as a producer and a consumer may. The file is made from one of them.

use outbox_contract::contract::{Contract, Contracts, EventVersion};
use serde_json::Value;

use super::Build;
use crate::discover::{Description, EventStruct};
use crate::error::Result;

/// Two structs of one version. The file is made from the first.
pub struct Redeclaration<'a> {
    pub structs: [&'a EventStruct; 2],
    /// What each would have as its file, if there were none yet.
    pub contracts: [Contract; 2],
    /// For each, a sample of the other that it does not read whole.
    pub misread: [Option<Value>; 2],
}

impl Build {
    pub fn redeclarations(&self) -> Result<Vec<Redeclaration<'_>>> {
        let mut redeclarations = Vec::new();
        for (id, second) in &self.repeated {
            let first = &self.events[id];
            let contracts = [
                self.contract_of(id, first, None)?,
                self.contract_of(id, second, None)?,
            ];
            let misread = |reader, written: &Contract| -> Result<_> {
                Ok(self
                    .contract_of(id, reader, Some(written))?
                    .metadata
                    .broken_samples
                    .pop())
            };
            redeclarations.push(Redeclaration {
                structs: [&first.0, &second.0],
                misread: [
                    misread(first, &contracts[1])?,
                    misread(second, &contracts[0])?,
                ],
                contracts,
            });
        }
        Ok(redeclarations)
    }

    /// Adds a struct. The file comes from the one that promises most, and among equals from the one that it fits.
    pub(super) fn admit(
        &mut self,
        id: EventVersion,
        mut declared: (EventStruct, Description),
        on_disk: &Contracts,
    ) -> Result<()> {
        let Some(mut chosen) = self.events.remove(&id) else {
            self.events.insert(id, declared);
            return Ok(());
        };
        let rank = |declared: &(EventStruct, Description)| -> Result<_> {
            let (contract, file) = (self.contract_of(&id, declared, None)?, on_disk.get(&id));
            let fits = file.is_some_and(|file| file.same_shape(&contract));
            let facts = contract.metadata;
            Ok((
                !facts.decode_only,
                !facts.unstable,
                facts.compatibility.is_none(),
                facts.upcast_from,
                fits,
            ))
        };
        if rank(&declared)? > rank(&chosen)? {
            std::mem::swap(&mut chosen, &mut declared);
        }
        self.events.insert(id.clone(), chosen);
        self.repeated.push((id, declared));
        Ok(())
    }
}
