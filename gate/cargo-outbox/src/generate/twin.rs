//! One version that several crates declare, as a producer and a consumer may. The file is made from one of them.

use outbox_contract::contract::{Contract, Contracts, EventVersion};
use serde_json::Value;

use super::Build;
use crate::discover::{Code, Description, EventStruct};
use crate::error::Result;

/// Two structs of one version. The file is made from the first.
pub struct Twin<'a> {
    pub structs: [&'a EventStruct; 2],
    /// What each would have as its file, if there were none yet.
    pub contracts: [Contract; 2],
    /// For each, a sample of the other that it does not read whole.
    pub misread: [Option<Value>; 2],
}

impl Build {
    pub fn twins(&self) -> Result<Vec<Twin<'_>>> {
        let mut twins = Vec::new();
        for (id, second) in &self.repeated {
            let first = &self.events[id];
            let contracts = [
                self.twin_contract(id, first, None)?,
                self.twin_contract(id, second, None)?,
            ];
            let misread = |reader, written: &Contract| -> Result<_> {
                Ok(self
                    .twin_contract(id, reader, Some(written))?
                    .metadata
                    .broken_samples
                    .pop())
            };
            twins.push(Twin {
                structs: [&first.0, &second.0],
                misread: [
                    misread(first, &contracts[1])?,
                    misread(second, &contracts[0])?,
                ],
                contracts,
            });
        }
        Ok(twins)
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
            let (contract, file) = (self.twin_contract(&id, declared, None)?, on_disk.get(&id));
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

    /// While the version's file has no record, the dictionary is tried on neither struct.
    fn twin_contract(
        &self,
        id: &EventVersion,
        declared: &(EventStruct, Description),
        before: Option<&Contract>,
    ) -> Result<Contract> {
        if !self.without_record.contains(id) {
            return self.contract_of(id, declared, before);
        }
        let (found, description) = declared;
        self.unrecorded(
            &mut Code::start(found)?.0,
            id,
            (found, description),
            before,
            &self.names,
        )
        .map_err(super::unfit(found))
    }
}
