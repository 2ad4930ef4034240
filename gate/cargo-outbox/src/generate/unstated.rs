//! Adds what is learned only for a file that has `x-outbox.behaviour`, so that one without it stays fresh.

use outbox_contract::contract::Contract;
use outbox_contract::json::split_last;
use outbox_contract::overlay::Overlay;
use outbox_contract::shape::{Model, Style};
use outbox_contract::unstated::Unlisted;

use super::probe::{self, Names};
use super::repair::repair;
use super::{defaults, hidden, lenient, tidy};
use crate::discover::{Code, Description, EventStruct, Vocabulary};
use crate::error::Result;

pub fn add(
    code: &mut Code,
    contract: &mut Contract,
    (found, description): (&EventStruct, &Description),
    names: &Names,
    vocabulary: &Vocabulary,
    reads_clock: bool,
) -> Result<()> {
    let (mut schemas, examples) = tidy::schemas(description);
    // It learns from no sample, since the answers must not depend on the file's past.
    let reader_of = |code: &mut Code, contract: &Contract| -> Result<Model> {
        let mut reader = contract.sides()?.reader;
        examples
            .iter()
            .for_each(|example| reader.learn(&example.payload));
        if let Some(plain) = reader.instance(reader.root, Style::Plain)
            && let Some(plain) = repair(&reader, plain, |payload| code.read(payload))?
        {
            reader.learn(&plain);
        }
        Ok(reader)
    };
    let candidates = &vocabulary.literals | &names.skipped;
    let mut reader = reader_of(code, contract)?;
    let mut hidden = hidden::find(code, &reader, &candidates)?;
    if !hidden.is_empty() {
        // Some may be aliases that the source does not spell out.
        let mut names = names.clone();
        names.aliases.extend(hidden.iter().map(|(path, unlisted)| {
            let name = split_last(path).1;
            match unlisted {
                Unlisted::Variant => name[1..name.len() - 1].to_owned(),
                Unlisted::Required | Unlisted::Takes(_) => name,
            }
        }));
        probe::learn(code, &mut schemas, &examples, &names)?;
        contract.metadata.reads = Overlay::between(&contract.writes, &schemas.reads);
        reader = reader_of(code, contract)?;
        hidden = hidden::find(code, &reader, &candidates)?;
    }
    contract.metadata.hidden = hidden;
    contract.metadata.defaults = defaults::learn(
        [code, &mut Code::start(found)?.0],
        &reader,
        vocabulary,
        reads_clock,
    )?;
    contract.metadata.reads = Overlay::between(&contract.writes, &lenient::reads(code, &reader)?);
    Ok(())
}
