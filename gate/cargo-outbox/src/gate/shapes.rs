//! Which mismatches between two forms of one version are breaks, each cause once.

use std::collections::HashSet;

use outbox_contract::compare::{Kind, MAX_DEPTH, Mismatch, mismatches};
use outbox_contract::compatibility::{Compatibility, Direction};
use outbox_contract::contract::{EventVersion, Sides};
use outbox_contract::json::split_last;

use super::adapters::Records;
use super::finding::Finding;
use super::wording::{self, Cause};
use crate::discover::fold_case;

pub fn breaks(id: &EventVersion, old: &Sides, new: &Sides, mode: Compatibility) -> Vec<Finding> {
    let (old_own, new_own) = (
        mismatches(&old.writer, &old.reader),
        mismatches(&new.writer, &new.reader),
    );
    let mut backward = mismatches(&old.writer, &new.reader);
    let mut forward = mismatches(&new.writer, &old.reader);
    // What a side did to its own payloads is not this edit's doing. Yet a field that was only ever written is
    // still a loss, to readers in other languages, once it is gone.
    backward.retain(|found| {
        !(among(found, &old_own) && (found.kind != Kind::IgnoredField || among(found, &new_own)))
    });
    backward.retain(|found| !(found.kind == Kind::DefaultedField && among(found, &new_own)));
    forward.retain(|found| !among(found, &old_own));
    let records = Records::of(old, new);
    if let Some(records) = &records {
        backward.retain(|found| !records.disprove(found, Direction::Backward));
        forward.retain(|found| !records.disprove(found, Direction::Forward));
    }

    let backward = causes(&backward, &forward, Direction::Backward)
        .into_iter()
        .filter(|_| mode.covers(Direction::Backward));
    let backward: Vec<_> = backward.collect();
    // The catch-all is for new variants, not for new names of those that old code knows.
    let uses_catch_all = forward.iter().any(|found| found.kind == Kind::CatchAll);
    let no_longer_written = if uses_catch_all {
        mismatches(&old.writer, &new.writer)
    } else {
        Vec::new()
    };
    let mut forward = causes(&forward, &no_longer_written, Direction::Forward);
    forward.retain(|cause| {
        mode.covers(Direction::Forward) && !backward.iter().any(|earlier| earlier.explains(cause))
    });
    let mut findings = findings(id, backward.iter().chain(&forward));
    if let Some(records) = &records {
        records.add_breaks(id, mode, &mut findings);
    }
    findings
}

/// What `new` breaks of a form that was released before `old`, and that `old` still read.
pub fn breaks_of_earlier(
    id: &EventVersion,
    earlier: &Sides,
    old: &Sides,
    new: &Sides,
) -> Vec<Finding> {
    let known = mismatches(&earlier.writer, &old.reader);
    let mut found = mismatches(&earlier.writer, &new.reader);
    let records = Records::of(earlier, new);
    found.retain(|found| {
        !among(found, &known)
            && !records
                .as_ref()
                .is_some_and(|records| records.disprove(found, Direction::Backward))
    });
    let mut findings = findings(id, causes(&found, &[], Direction::Backward).iter());
    findings.iter_mut().for_each(|finding| {
        finding
            .message
            .push_str(" An earlier release of this version wrote such payloads.")
    });
    findings
}

pub fn among(mismatch: &Mismatch, others: &[Mismatch]) -> bool {
    // Nothing is known of what lies that deep, on either side.
    let is_too_deep =
        mismatch.kind == Kind::Undecided && mismatch.path.matches('/').count() >= MAX_DEPTH;
    !is_too_deep
        && others.iter().any(|other| {
            (other.kind, &other.path, &other.variant)
                == (mismatch.kind, &mismatch.path, &mismatch.variant)
                && (other.written == mismatch.written || mismatch.kind == Kind::DefaultedField)
        })
}

fn causes<'m>(
    found: &'m [Mismatch],
    opposite: &[Mismatch],
    direction: Direction,
) -> Vec<Cause<'m>> {
    let unread = |mismatch: &&Mismatch| {
        matches!(mismatch.kind, Kind::IgnoredField | Kind::UnknownField)
            && !mismatch.path.ends_with('*')
    };
    let unwritten = |mismatch: &&Mismatch| {
        matches!(mismatch.kind, Kind::MissingField | Kind::DefaultedField)
            && !mismatch.path.ends_with('*')
    };
    // A field that went and one of the same type that came, in the same struct, are taken for a rename. If either could
    // be paired with another, as when a name is split in two, only the same letters tell.
    let (gone, come): (Vec<_>, Vec<_>) = (
        found.iter().filter(unread).collect(),
        found.iter().filter(unwritten).collect(),
    );
    let fits = |written: &Mismatch, read: &Mismatch| {
        (&read.variant, &read.read) == (&written.variant, &written.written)
            && split_last(&read.path).0 == split_last(&written.path).0
    };
    let mut renames: Vec<(&Mismatch, &Mismatch)> = Vec::new();
    for &written in &gone {
        let candidates: Vec<_> = come
            .iter()
            .copied()
            .filter(|read| fits(written, read))
            .collect();
        let is_only_pair = |read: &Mismatch| {
            candidates.len() == 1 && gone.iter().filter(|other| fits(other, read)).count() == 1
        };
        let matched = candidates
            .iter()
            .find(|read| fold_case(&read.path) == fold_case(&written.path) || is_only_pair(read));
        renames.extend(matched.map(|read| (written, *read)));
    }
    let mut causes = Vec::new();
    for mismatch in found {
        let about_variants =
            |mismatch: &Mismatch| matches!(mismatch.kind, Kind::Variant | Kind::CatchAll);
        let counterpart = about_variants(mismatch)
            .then(|| {
                opposite
                    .iter()
                    .find(|other| about_variants(other) && other.path == mismatch.path)
            })
            .flatten();
        let harmless = match direction {
            Direction::Backward => mismatch.kind == Kind::DefaultedField,
            Direction::Forward => {
                matches!(mismatch.kind, Kind::IgnoredField | Kind::CatchAll)
                    && counterpart.is_none()
            }
        };
        let rename = renames.iter().find(|(written, read)| {
            std::ptr::eq(*written, mismatch) || std::ptr::eq(*read, mismatch)
        });
        let mut cause = Cause {
            mismatch,
            direction,
            renamed: None,
            other_names: counterpart.map(|other| other.written.clone()),
        };
        if let Some(&(written, read)) = rename {
            let (old, new) = if direction == Direction::Backward {
                (written, read)
            } else {
                (read, written)
            };
            if !std::ptr::eq(old, mismatch) {
                continue;
            }
            cause.renamed = Some(new);
        } else if harmless {
            continue;
        }
        causes.push(cause);
    }
    causes
}

impl Cause<'_> {
    /// Whether a forward break is the other face of this backward one.
    fn explains(&self, forward: &Cause) -> bool {
        let (own, other) = (self.mismatch, forward.mismatch);
        let whole = matches!(
            own.kind,
            Kind::Type | Kind::Tagging | Kind::Shadowed | Kind::Undecided
        );
        let same_variant =
            own.variant == other.variant || own.variant.is_none() || other.variant.is_none();
        let same_map =
            other.kind == Kind::MapKey && own.path.strip_suffix("/*") == Some(&other.path);
        let renamed_to = self.renamed.is_some_and(|new| new.path == other.path);
        (same_variant && (own.path == other.path || renamed_to || same_map))
            || (whole
                && other.path.starts_with(&format!("{}/", own.path))
                && own.kind != Kind::Shadowed)
    }
}

fn findings<'c>(id: &EventVersion, causes: impl Iterator<Item = &'c Cause<'c>>) -> Vec<Finding> {
    let mut said = HashSet::new();
    let mut findings = Vec::new();
    for cause in causes {
        // A renamed tag shows in every variant.
        let Mismatch {
            kind,
            path,
            written,
            read,
            ..
        } = cause.mismatch;
        let sides = cause.renamed.is_none().then_some((*kind, written, read));
        let gist = (
            cause.direction,
            path,
            sides,
            cause.renamed.map(|new| &new.path),
        );
        if said.insert(gist) {
            findings.push(wording::finding(id, cause));
        }
    }
    findings
}
