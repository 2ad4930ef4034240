//! From the workspace's code to the contracts that it should have on disk.

mod ascending;
mod collection;
mod correction;
mod defaults;
mod embedded;
mod hidden;
mod key;
mod lenient;
mod memo;
mod observe;
mod probe;
mod redeclaration;
mod repair;
mod samples;
mod search;
mod seed;
mod siblings;
mod tidy;
mod unit;
mod unstated;
mod values;

use std::collections::BTreeMap;

use outbox_contract::contract::{Contract, Contracts, EventVersion, FORMAT, Metadata, versions};
use outbox_contract::error::Error as FileError;
use outbox_contract::json::each_schema;
use outbox_contract::overlay::Overlay;
pub use redeclaration::Redeclaration;
pub use samples::altered;

use self::memo::Memo;
use crate::discover::{self, Code, Declaration, Description, EventStruct, Set, Sources, Workspace};
use crate::error::{Error, Result};
use crate::progress;

/// The workspace's events, built and ready to run.
pub struct Build {
    pub events: BTreeMap<EventVersion, (EventStruct, Description)>,
    /// The structs by which further crates declare one of `events`.
    repeated: Vec<(EventVersion, (EventStruct, Description))>,
    names: probe::Names,
    pub memo: Memo,
    pub sets: Vec<Set>,
    pub sources: Sources,
    pub unbuilt: Vec<Declaration>,
}

impl Build {
    pub fn new(workspace: &Workspace, on_disk: &Contracts) -> Result<Self> {
        let discovery = discover::discover(workspace)?;
        let mut all: Vec<(EventVersion, (EventStruct, Description))> = Vec::new();
        let names = probe::Names::of(&discovery.sources);
        let memo = Memo::open(
            workspace,
            &discovery.surroundings,
            &discovery.sources,
            &names,
            &discovery.events,
        );
        for found in progress::show("Describing", discovery.events.into_iter()) {
            let description = match memo.description(&found) {
                Some(description) => description,
                None => Code::start(&found)
                    .map(|(_, description)| description)
                    .inspect(|description| memo.describe(&found, description))?,
            };
            let id = EventVersion {
                name: description.name.clone(),
                version: description.version,
            };
            // Names that differ in case would share a folder on macOS and Windows.
            let clash = all.iter().find(|(other, (first, _))| {
                (*other == id && first.shares_crate_with(&found))
                    || (other.name != id.name && other.name.eq_ignore_ascii_case(&id.name))
            });
            if let Some((_, (first, _))) = clash {
                return Err(Error::Duplicate {
                    event: id.to_string(),
                    first: first.to_string(),
                    second: found.to_string(),
                });
            }
            all.push((id, (found, description)));
        }
        let mut build = Self {
            events: BTreeMap::new(),
            repeated: Vec::new(),
            names,
            memo,
            sets: discovery.sets,
            sources: discovery.sources,
            unbuilt: discovery.unbuilt,
        };
        for (id, declared) in all {
            build.admit(id, declared, on_disk)?;
        }
        // The source does not show an event that a macro writes, so the compiler is asked then, and before a file is retired.
        let mut gone = on_disk
            .iter()
            .filter(|(_, contract)| !contract.metadata.retired)
            .map(|(id, _)| id);
        if discovery.has_macros
            || gone.any(|id| !build.events.contains_key(id) && build.left_out(id).is_none())
        {
            for found in workspace.behind_features() {
                if !build.events.contains_key(&found.id) && build.left_out(&found.id).is_none() {
                    build.unbuilt.retain(|other| {
                        other.location != found.location || other.ident != found.ident
                    });
                    build.unbuilt.push(found);
                }
            }
        }
        Ok(build)
    }

    /// The struct of a version that the workspace has, and this build has not.
    pub fn left_out(&self, id: &EventVersion) -> Option<&Declaration> {
        self.unbuilt
            .iter()
            .find(|found| found.id == *id && !self.events.contains_key(id))
    }

    /// What `generate` leaves on disk, given what is there now.
    pub fn contracts(&self, on_disk: &Contracts) -> Result<Contracts> {
        let mut contracts = on_disk.clone();
        for (id, contract) in &mut contracts {
            contract.metadata.retired |= self.left_out(id).is_none();
        }
        for (id, declared) in progress::show("Trying", self.events.iter()) {
            let (before, newest) = (
                on_disk.get(id),
                self.newest_reader(id).map(|(_, found)| found),
            );
            let mut contract = match before {
                Some(before)
                    if self
                        .memo
                        .knows(&declared.0, newest, &["fresh", &before.render()]) =>
                {
                    before.clone()
                }
                _ => self.contract_of(id, declared, before).inspect(|made| {
                    self.memo
                        .learn(&declared.0, newest, &["fresh", &made.render()])
                })?,
            };
            self.keep_not_upcast(id, on_disk, &mut contract);
            contracts.insert(id.clone(), contract);
        }
        Ok(contracts)
    }

    /// The code of the last version that reads this one through its upcasters, unless that is this one.
    pub fn newest_reader(&self, id: &EventVersion) -> Option<(&EventVersion, &EventStruct)> {
        let mut newest = None;
        for (later, (found, description)) in self
            .events
            .range(id.clone()..)
            .take_while(|(later, _)| later.name == id.name)
        {
            if description.upcast_from == Some(newest.map_or(id, |(id, _)| id).version) {
                newest = Some((later, found));
            }
        }
        newest
    }

    fn keep_not_upcast(&self, id: &EventVersion, on_disk: &Contracts, contract: &mut Contract) {
        // What an upcaster refuses cannot be learned anew while it is left out.
        let upcaster_left_out = versions(on_disk, &id.name)
            .any(|(later, _)| later > id && self.left_out(later).is_some());
        if let Some(before) = on_disk.get(id).filter(|_| upcaster_left_out) {
            contract
                .metadata
                .not_upcast
                .clone_from(&before.metadata.not_upcast);
        }
    }

    fn contract_of(
        &self,
        id: &EventVersion,
        (found, description): &(EventStruct, Description),
        before: Option<&Contract>,
    ) -> Result<Contract> {
        self.contract(id, (found, description), before, &self.names)
            .map_err(unfit(found))
    }

    fn contract(
        &self,
        id: &EventVersion,
        (found, description): (&EventStruct, &Description),
        before: Option<&Contract>,
        names: &probe::Names,
    ) -> Result<Contract> {
        let (mut code, _) = Code::start(found)?;
        let mut contract =
            self.shapes_and_samples(&mut code, id, (found, description), before, names)?;
        let vocabulary = self.sources.names(&found.ident);
        unstated::add(
            &mut code,
            &mut contract,
            (found, description),
            names,
            &vocabulary,
            self.sources.reads_clock(&found.ident),
        )?;
        let record = observe::record(&mut code, &contract, description, before, &vocabulary)?;
        contract.metadata.behaviour = Some(record);
        Ok(contract)
    }

    /// All of a contract but its `behaviour`.
    fn shapes_and_samples(
        &self,
        code: &mut Code,
        id: &EventVersion,
        (found, description): (&EventStruct, &Description),
        before: Option<&Contract>,
        names: &probe::Names,
    ) -> Result<Contract> {
        let (mut schemas, examples) = tidy::schemas(description);
        probe::learn(code, &mut schemas, &examples, names)?;
        let before = before
            .map(|contract| contract.metadata.clone())
            .unwrap_or_default();
        let mut contract = Contract {
            metadata: Metadata {
                format: FORMAT,
                name: id.name.clone(),
                version: id.version,
                aggregate: description.aggregate.clone(),
                upcast_from: description.upcast_from,
                downcast_to: description.downcast_to,
                compatibility: description.compatibility,
                decode_only: description.decode_only,
                unstable: description.unstable,
                reads: Overlay::between(&schemas.writes, &schemas.reads),
                ..Metadata::default()
            },
            writes: schemas.writes,
        };
        // Samples keep to every declared bound, since other languages validate them.
        let mut declared = contract.clone();
        each_schema(&mut declared.writes, "", &mut |_, keywords| {
            drop(keywords.remove("x-unenforced"))
        });
        let mut writer = declared.sides()?.writer;
        examples
            .iter()
            .for_each(|example| writer.learn(&example.payload));
        contract.metadata.key = key::pointers(code, &mut writer, &description.key, found)?;
        samples::carry_over(code, &writer, before, &mut contract.metadata)?;
        samples::add(code, &mut writer, &examples, &mut contract.metadata)?;
        if let Some((_, newest)) = self.newest_reader(id) {
            samples::upcast(
                code,
                &mut Code::start(newest)?.0,
                &writer,
                &mut contract.metadata,
            )?;
        }
        contract.metadata.sort_samples();
        Ok(contract)
    }
}

fn unfit(found: &EventStruct) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::File(FileError::TooLarge { cause, .. }) => Error::Unfit {
            event: found.to_string(),
            cause: format!("it is past a limit: {cause}"),
        },
        Error::File(FileError::Malformed { cause, .. }) => Error::Unfit {
            event: found.to_string(),
            cause,
        },
        error => error,
    }
}
