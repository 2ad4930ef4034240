//! Holds each new contract against its released one, with the rules that need only the files.

use outbox_contract::compatibility::{Compatibility, Direction};
use outbox_contract::contract::{Contract, Contracts, EventVersion, Sides, is_written};

use super::finding::{Finding, Severity, add_unexplained};
use super::{defaults, hidden, lifecycle, shapes, wording};
use crate::error::Result;

pub struct Gate<'a> {
    pub old: &'a Contracts,
    pub new: &'a Contracts,
    pub mode: Compatibility,
    /// The forms of a version that were released before the baseline, newest first.
    pub history: &'a dyn Fn(&EventVersion) -> Result<Vec<Contract>>,
}

impl Gate<'_> {
    /// All that the files alone can show.
    pub fn findings(&self) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for (id, old) in self.old {
            match self.new.get(id) {
                Some(new) if !new.metadata.retired => findings.extend(self.edited(old, new)?),
                gone => findings.extend(
                    lifecycle::renamed(old, self.old, self.new)
                        .or_else(|| lifecycle::removed(old, gone, self.old)),
                ),
            }
        }
        for (id, new) in self.new {
            if !self.old.contains_key(id) {
                findings.extend(lifecycle::added(new, self.old, self.new));
                if !new.metadata.retired {
                    findings.extend(lifecycle::wide_integers(new, &new.sides()?.writer, None));
                }
            }
            if !new.metadata.retired {
                findings.extend(lifecycle::chain_broken(new, self.old, self.new));
            }
        }
        Ok(findings)
    }

    /// Lets the breaks of versions that are not launched pass as warnings.
    pub fn excuse_unstable(&self, findings: &mut [Finding]) {
        for finding in findings
            .iter_mut()
            .filter(|finding| finding.severity == Severity::Breaking)
        {
            let id = finding.id();
            if self
                .old
                .get(&id)
                .or(self.new.get(&id))
                .is_some_and(|contract| contract.metadata.unstable)
            {
                finding.severity = Severity::Warning;
                finding
                    .message
                    .push_str(" It passes because the version is `unstable`.");
            }
        }
    }

    /// The stricter of the released and the new, so that no change can loosen the rule that it breaks.
    pub fn mode_of(&self, contract: &Contract) -> Compatibility {
        let own = |contract: &Contract| contract.metadata.compatibility.unwrap_or(self.mode);
        match self.old.get(&contract.id()) {
            Some(old) if own(old) != own(contract) => Compatibility::Full,
            _ => own(contract),
        }
    }

    fn edited(&self, old: &Contract, new: &Contract) -> Result<Vec<Finding>> {
        let id = new.id();
        let mut findings = lost_samples(old, new);
        if old.same_shape(new) {
            findings.extend(lifecycle::changed(old, new, None, self.mode));
            return Ok(findings);
        }
        let (old_sides, new_sides) = (old.sides()?, new.sides()?);
        let mode = self.mode_of(new);
        let mut breaks = shapes::breaks(&id, &old_sides, &new_sides, mode);
        let counts = |finding: &Finding| {
            finding.direction != Some(Direction::Forward) || is_written(self.new, &id)
        };
        breaks.retain(counts);
        for finding in breaks
            .iter_mut()
            .filter(|finding| finding.direction == Some(Direction::Forward))
        {
            finding
                .fix
                .push_str(" If this code only reads the event, mark it `#[outbox(decode_only)]`.");
        }
        if mode.covers(Direction::Backward) && !old.metadata.unstable {
            for earlier in (self.history)(&id)?
                .iter()
                .take_while(|earlier| !earlier.metadata.unstable)
                .filter(|earlier| earlier.writes != old.writes)
            {
                let found =
                    shapes::breaks_of_earlier(&id, &earlier.sides()?, &old_sides, &new_sides);
                add_unexplained(&mut breaks, found);
            }
            let refused = refused_samples(old, &old_sides, &new_sides);
            add_unexplained(&mut breaks, refused);
        }
        let (was, is, history) = ((old, &old_sides), (new, &new_sides), || (self.history)(&id));
        breaks.extend(defaults::breaks(was, is, history, mode, &breaks)?);
        breaks.extend(hidden::breaks(was, is, mode));
        breaks.retain(counts);
        let mut changed = lifecycle::changed(old, new, Some(&new_sides), self.mode);
        // A key field that was only renamed is one cause.
        changed.retain(|finding| {
            finding.rule != "key-changed"
                || !breaks.iter().any(|other| {
                    other.rule == "field-renamed"
                        && old.metadata.key.contains(&other.path)
                        && new.metadata.key.len() == 1
                })
        });
        let mut notes = lifecycle::wide_integers(new, &new_sides.writer, Some(&old_sides.writer));
        notes.retain(|note| !breaks.iter().any(|finding| finding.overlaps(&note.path)));
        Ok([findings, changed, breaks, notes].concat())
    }
}

fn lost_samples(old: &Contract, new: &Contract) -> Vec<Finding> {
    let kept = |sample: &&serde_json::Value| {
        new.metadata.samples.contains(sample) || new.metadata.broken_samples.contains(sample)
    };
    let lost = old
        .metadata
        .samples
        .iter()
        .find(|sample| !kept(sample))
        .map(|sample| {
            let message =
                "A released sample is gone from the file, so later edits will not be tried on it.";
            let fix = format!(
                "Restore {} from git, and run `cargo outbox generate`.",
                new.id().file()
            );
            Finding {
                example: Some(sample.clone()),
                ..Finding::new(&new.id(), Severity::Warning, "sample-removed", message, fix)
            }
        });
    lost.into_iter().collect()
}

/// The samples stand for every earlier release when there is no history to read.
fn refused_samples(old: &Contract, old_sides: &Sides, new_sides: &Sides) -> Vec<Finding> {
    let (was, is) = (&old_sides.reader, &new_sides.reader);
    // Those that the baseline itself could write are covered by comparing the shapes.
    let earlier = old.metadata.samples.iter().filter(|sample| {
        old_sides
            .writer
            .invalid_at(old_sides.writer.root, sample)
            .is_some()
    });
    let read_before = earlier.filter(|sample| was.invalid_at(was.root, sample).is_none());
    let refused = read_before.filter_map(|sample| Some((sample, is.invalid_at(is.root, sample)?)));
    refused
        .map(|(sample, path)| {
            wording::sample_refused(&old.id(), sample, &path, "it does not fit the schema")
        })
        .collect()
}
