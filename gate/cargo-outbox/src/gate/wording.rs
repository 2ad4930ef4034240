//! The rule, sentence and remedy for each kind of mismatch, in each direction.

use outbox_contract::compare::{Kind, Mismatch};
use outbox_contract::compatibility::Direction::{self, Backward, Forward};
use outbox_contract::contract::EventVersion;
use outbox_contract::json::split_last;
use serde_json::Value;

use super::finding::{Finding, NEW_VERSION, Severity, place};

pub struct Cause<'m> {
    pub mismatch: &'m Mismatch,
    pub direction: Direction,
    /// The field that seems to have taken this one's place.
    pub renamed: Option<&'m Mismatch>,
    /// The variants that only the other side has.
    pub other_names: Option<String>,
}

pub fn finding(id: &EventVersion, cause: &Cause) -> Finding {
    let Cause {
        mismatch,
        direction,
        ..
    } = *cause;
    let (rule, mut sentence, remedy) = match (cause.renamed, &cause.other_names) {
        (Some(renamed), _) => field_renamed(cause, renamed),
        (None, Some(others)) => variant_renamed(cause, others),
        (None, None) => by_kind(cause),
    };
    sentence[..1].make_ascii_uppercase();
    let fix = if remedy.is_empty() {
        format!("Undo the change, or {NEW_VERSION}.")
    } else {
        format!("{remedy}, or {NEW_VERSION}.")
    };
    let shown = cause.renamed.unwrap_or(mismatch);
    // In a rename, the example must hold the value that is lost.
    let example = if direction == Backward {
        &mismatch.example
    } else {
        &shown.example
    };
    let pointer = if direction == Backward {
        &shown.pointers.1
    } else {
        &shown.pointers.0
    };
    let finding =
        Finding::new(id, Severity::Breaking, rule, sentence + ".", fix).at(&mismatch.path);
    let finding = Finding {
        pointer: pointer.clone(),
        from_shapes: true,
        moved_to: cause.renamed.map(|new| new.path.clone()),
        ..finding
    };
    if mismatch.kind == Kind::Undecided {
        finding
    } else {
        finding.shown_by(direction, example.clone())
    }
}

pub fn sample_refused(id: &EventVersion, sample: &Value, path: &str, reason: &str) -> Finding {
    let message = format!(
        "The new code refuses a committed sample at {}: {reason}.",
        place(path)
    );
    let fix = format!("Keep reading what was written, or {NEW_VERSION}.");
    Finding::new(id, Severity::Breaking, "sample-refused", message, fix)
        .at(path)
        .shown_by(Backward, Some(sample.clone()))
}

/// The rule, the sentence and the remedy, which may be empty.
type Words = (&'static str, String, String);

impl Cause<'_> {
    fn place(&self) -> String {
        let Mismatch { path, variant, .. } = self.mismatch;
        variant.as_ref().map_or_else(
            || place(path),
            |variant| format!("{} of the variant `{variant}`", place(path)),
        )
    }

    fn by_direction<T>(&self, backward: T, forward: T) -> T {
        match self.direction {
            Backward => backward,
            Forward => forward,
        }
    }
}

fn field_renamed(cause: &Cause, renamed: &Mismatch) -> Words {
    let path = &cause.mismatch.path;
    let (old, new) = (split_last(path).1, split_last(&renamed.path).1);
    let effect = cause.by_direction(
        "its value is not read from stored events",
        "deployed readers do not get its value",
    );
    (
        "field-renamed",
        format!("{} was renamed to `{new}`, so {effect}", place(path)),
        format!("Keep the name on the wire with `#[serde(rename = {old:?})]`"),
    )
}

fn variant_renamed(cause: &Cause, others: &str) -> Words {
    let (at, written) = (cause.place(), cause.mismatch.written.as_str());
    let (added, gone) = cause.by_direction((others, written), (written, others));
    let effect = cause.by_direction("stored events hold", "deployed readers look for");
    (
        "variant-renamed",
        format!("{at} has the variant {added} in place of {gone}, which {effect}"),
        "Keep the name on the wire with `#[serde(rename = \"…\")]`".to_owned(),
    )
}

fn by_kind(cause: &Cause) -> Words {
    let Mismatch {
        kind,
        written,
        read,
        ..
    } = cause.mismatch;
    let at = cause.place();
    let (old, new, harm) = match cause.direction {
        Backward => (written, read, "the new code refuses some stored events"),
        Forward => (read, written, "deployed readers refuse some new events"),
    };
    let changed = format!("{at} went from {old} to {new}");
    let bare = |rule, sentence| (rule, sentence, String::new());
    match (*kind, cause.direction) {
        (Kind::Type, _) => bare("type-changed", format!("{changed}, so {harm}")),
        (Kind::Integer, _) => bare(cause.by_direction("integer-narrowed", "integer-widened"), format!("{changed}, so {harm}")),
        (Kind::Float, _) => bare(cause.by_direction("number-narrowed", "number-widened"), format!("{changed}, so {harm}")),
        (Kind::Text, _) => bare(cause.by_direction("string-narrowed", "string-widened"), format!("{changed}, so {harm}")),
        (Kind::Length, _) => bare("length-changed", format!("the number of items in {at} changed, so {harm}")),
        (Kind::MapKey, _) => bare("map-key-changed", format!("the keys of {at} went from {old} to {new}, so {harm}")),
        (Kind::Null, Backward) => ("null-refused", format!("{at} can no longer be null, but stored events hold null there"), "Keep the `Option`".to_owned()),
        (Kind::Null, Forward) => bare("null-written", format!("{at} can now be null, which deployed readers refuse")),
        (Kind::Precision, _) => bare("precision-lost", format!("{changed}, so {} round some values", cause.by_direction("new readers", "deployed readers"))),
        (Kind::DuplicateItems, _) => bare("duplicates-lost", format!("{changed}, so {} drop repeated items", cause.by_direction("new readers", "deployed readers"))),
        (Kind::Variant, Backward) => ("variant-removed", format!("{at} lost the variant {written}, which stored events hold"), "Keep the variant".to_owned()),
        (Kind::CatchAll, _) => ("variant-removed", format!("{at} lost the variant {written}, so stored events that hold it are read as the catch-all"), "Keep the variant".to_owned()),
        (Kind::Variant, Forward) => (
            "variant-added",
            format!("{at} gained the variant {written}, which deployed readers refuse"),
            "Add the variant one release after a catch-all, which is `#[serde(other, skip_serializing)] Unknown` at the enum's end (it takes a variant with data only under an internal tag)".to_owned(),
        ),
        (Kind::Tagging, _) => bare("variant-reshaped", format!("the variant {written} of {at} is tagged differently, or gained or lost its data, so {harm}")),
        (Kind::Shadowed, _) => (
            "variant-shadowed",
            format!("{at} is read as an earlier untagged variant, which loses some of its data"),
            "Put the most specific variant first".to_owned(),
        ),
        (Kind::MissingField, Backward) => (
            "required-field-added",
            format!("{at} is new and required, but stored events lack it"),
            "Make it an `Option`, or add `#[serde(default)]`".to_owned(),
        ),
        (Kind::OmittedField, Backward) => ("field-now-required", format!("{at} is now required, but some stored events lack it"), "Add `#[serde(default)]`".to_owned()),
        (Kind::OmittedField, Forward) => (
            "field-now-omitted",
            format!("{at} is now left out at times, but deployed readers require it"),
            "Keep writing it until a release with `#[serde(default)]` is deployed".to_owned(),
        ),
        (Kind::IgnoredField | Kind::UnknownField, Backward) | (Kind::MissingField | Kind::DefaultedField, Forward) => {
            let effect = match kind {
                Kind::IgnoredField => "its value in stored events is silently lost",
                Kind::DefaultedField => "deployed readers silently stop getting it",
                _ => harm,
            };
            ("field-removed", format!("{at} was removed, so {effect}"), "Keep the field".to_owned())
        }
        (Kind::UnknownField | Kind::IgnoredField, Forward) | (Kind::DefaultedField, Backward) => (
            "unknown-field-refused",
            format!("{at} is new, and deployed readers refuse names that they do not know"),
            "First release readers that accept it, as by removing `deny_unknown_fields`".to_owned(),
        ),
        (Kind::OmittedVariant, Backward) => ("field-now-required", format!("the flattened enum that has {at} is now required, but some stored events hold none of its variants"), "Keep the `Option`".to_owned()),
        (Kind::OmittedVariant, Forward) => bare("field-now-omitted", format!("the flattened enum that has {at} is now left out at times, but deployed readers require one of its variants")),
        (Kind::UnreadableKeys, _) => bare(
            "map-key-changed",
            format!("the integer keys at {at} are not read, so {harm}. serde cannot read such keys inside a flattened struct, or an enum that is not externally tagged"),
        ),
        (Kind::DuplicateField, _) => ("alias-collides", format!("{at} is written beside a field that it is an alias of, so {harm}"), "Remove the alias".to_owned()),
        (Kind::Undecided, _) => (
            "undecidable",
            format!("the gate cannot prove that the constraints on {at} still agree"),
            "Simplify its schema, waive this finding if you have checked it".to_owned(),
        ),
    }
}
