//! Which of the reader's alternatives serde picks for one of the writer's.

use serde_json::Value;

use super::{At, Comparison, Kind, Mismatch};
use crate::json::{child, split_last};
use crate::shape::{Alt, Label, Object, Style};

impl<'m> Comparison<'m> {
    pub(super) fn choose(&mut self, at: At) -> Vec<Mismatch> {
        let writer = self.writer;
        let written = &writer.alts(at.node)[at.alt];
        let label = writer.label(written);
        let mut outcomes: Vec<_> =
            self.candidates(at).into_iter().filter_map(|read| self.pair(at, written, read)).collect();

        let Some(best) = (0..outcomes.len()).min_by_key(|index| cost(&outcomes[*index])) else {
            return vec![self.unmatched(at, label.as_ref())];
        };
        // If a poorer variant takes what a better one refuses, the refusal is the cause.
        let losses = |outcome: &[Mismatch]| outcome.iter().filter(|mismatch| mismatch.kind == Kind::Dropped).count();
        let intended = |index: &usize| {
            losses(&outcomes[*index]) < losses(&outcomes[best])
                && !outcomes[*index].iter().any(|mismatch| mismatch.always && mismatch.kind == Kind::Absent)
        };
        let best = (0..outcomes.len()).find(intended).unwrap_or(best);
        let shadow = outcomes[..best]
            .iter()
            .filter(|earlier| !earlier.iter().any(|mismatch| mismatch.always))
            .flatten()
            .find(|lost| lost.kind.loses() && !outcomes[best].iter().any(|mismatch| mismatch.path == lost.path));
        let shadow = shadow.map(|lost| self.mismatch(at, Kind::Shadowed, lost.example.clone()));
        let always = outcomes.iter().all(|outcome| outcome.iter().any(|mismatch| mismatch.always));
        let mut found = outcomes.swap_remove(best);
        found.extend(shadow);
        let tags: Vec<_> = if let Alt::Object(object) = written { writer.tags(object).collect() } else { Vec::new() };
        for mismatch in &mut found {
            mismatch.always &= always;
            if !tags.is_empty() && !self.in_every_variant(at, &mismatch.path) {
                mismatch.variant.get_or_insert_with(|| tags.iter().map(|tag| tag.1).collect::<Vec<_>>().join(" "));
            }
        }

        // A variant that lands in the catch-all is one cause, whatever fields go with it.
        let on_tag = |mismatch: &Mismatch| tags.iter().find(|tag| mismatch.path == child("", tag.0)).map(|tag| tag.1);
        if let Some(name) = found.iter().filter(|mismatch| mismatch.kind == Kind::Absorbed).find_map(on_tag) {
            let own = |mismatch: &Mismatch| !self.in_every_variant(at, &mismatch.path);
            let refusal = found.iter().find(|mismatch| own(mismatch) && mismatch.kind.refuses());
            let whole = match refusal {
                Some(refusal) => self.about_variant(at, Kind::Variant, name, refusal.example.clone()),
                None => self.about_variant(at, Kind::Absorbed, name, writer.instance_of(at.node, at.alt, Style::Plain)),
            };
            found.retain(|mismatch| !own(mismatch) && on_tag(mismatch).is_none());
            found.push(whole);
        }
        found
    }

    /// Leaves out the variants that a name rules out, and the catch-all when a name is known.
    fn candidates(&self, at: At) -> Vec<&'m Alt> {
        let (writer, reader) = (self.writer, self.reader);
        let (written, alts) = (&writer.alts(at.node)[at.alt], reader.alts(at.reader));
        match (written, writer.label(written)) {
            (_, Some(Label::Unit(name))) => {
                let known = alts.iter().any(|alt| reader.label(alt).is_some_and(|label| label.name() == name));
                alts.iter().filter(|alt| !(known && matches!(alt, Alt::Other))).collect()
            }
            (Alt::Object(object), label) => {
                let scored = alts.iter().filter_map(|alt| match (alt, reader.label(alt), &label) {
                    (Alt::Object(read), Some(Label::Wrapper(_)), Some(Label::Wrapper(name))) => {
                        read.reader_of(name).map(|_| (alt, 0))
                    }
                    (_, Some(Label::Tag(_)), Some(Label::Wrapper(_)))
                    | (_, Some(Label::Wrapper(_)), Some(Label::Tag(_))) => None,
                    (Alt::Object(read), ..) => self.catch_alls_used(object, read).map(|used| (alt, used)),
                    _ => Some((alt, 0)),
                });
                let scored: Vec<_> = scored.collect();
                let tagged = |alt| matches!(reader.label(alt), Some(Label::Tag(_)));
                let fewest = scored.iter().filter(|(alt, _)| tagged(alt)).map(|(_, used)| *used).min().unwrap_or(0);
                // An untagged fallback is no home for a variant that the reader knows by name.
                let known =
                    fewest == 0 && matches!(label, Some(Label::Tag(_))) && scored.iter().any(|(alt, _)| tagged(alt));
                scored
                    .into_iter()
                    .filter(|(alt, used)| *used <= fewest && (tagged(alt) || !known))
                    .map(|(alt, _)| alt)
                    .collect()
            }
            _ => alts.iter().collect(),
        }
    }

    /// `None` if a tag rules `read` out.
    fn catch_alls_used(&self, written: &Object, read: &Object) -> Option<usize> {
        let mut used = 0;
        for (name, tag) in self.writer.tags(written) {
            if !self.reader.tags(read).any(|(other, _)| other == name) {
                continue;
            }
            let alts = self.reader.alts(read.fields[name].node);
            if !alts.iter().any(|alt| matches!(alt, Alt::Const(known, _) if known == tag)) {
                alts.iter().find(|alt| matches!(alt, Alt::Other))?;
                used += 1;
            }
        }
        Some(used)
    }

    /// Whether the path begins at a field of the struct that the enum is flattened into.
    fn in_every_variant(&self, at: At, path: &str) -> bool {
        let name = split_last(path.get(1..).and_then(|rest| rest.find('/')).map_or(path, |end| &path[..=end])).1;
        let shared = |alts: &[Alt]| {
            let objects = alts.iter().filter_map(|alt| if let Alt::Object(object) = alt { Some(object) } else { None });
            let mut pointers = objects.map(|object| object.fields.get(&name).map(|field| &field.pointer)).peekable();
            pointers.next().is_some_and(|first| {
                first.is_some() && pointers.peek().is_some() && pointers.all(|other| other == first)
            })
        };
        shared(self.writer.alts(at.node)) || shared(self.reader.alts(at.reader))
    }

    fn pair(&mut self, at: At, written: &'m Alt, read: &'m Alt) -> Option<Vec<Mismatch>> {
        match (written, read) {
            (_, Alt::Any) => Some(Vec::new()),
            (Alt::List(written), Alt::List(read)) => Some(self.lists(at, written, read)),
            (Alt::Object(written), Alt::Object(read)) => Some(self.objects(at, written, read)),
            (Alt::Const(Value::String(name), _), Alt::Other) => {
                Some(vec![self.about_variant(at, Kind::Absorbed, name, Some(name.as_str().into()))])
            }
            _ => self.scalars(at, written, read),
        }
    }

    fn unmatched(&self, at: At, label: Option<&Label>) -> Mismatch {
        let (writer, reader) = (self.writer, self.reader);
        let written = &writer.alts(at.node)[at.alt];
        let alts = reader.alts(at.reader);
        let plain = writer.instance_of(at.node, at.alt, Style::Plain);
        let listed = alts.iter().any(|alt| matches!(alt, Alt::Const(..)));
        let others = [Style::Full, Style::Awkward, Style::Empty]
            .into_iter()
            .filter_map(|style| writer.instance_of(at.node, at.alt, style));
        let example =
            plain.into_iter().chain(others).find(|value| !listed || reader.misfit(at.reader, value).is_some());
        let mut names = alts.iter().filter_map(|alt| reader.label(alt)).map(|label| label.name()).peekable();
        let mismatch = match (label, names.peek()) {
            (Some(label), Some(_)) => {
                let same_name = names.any(|name| name == label.name())
                    && !(matches!(label, Label::Tag(_))
                        && alts
                            .iter()
                            .all(|alt| !matches!(reader.label(alt), Some(Label::Unit(_) | Label::Wrapper(_)))));
                let name = match written {
                    // Of several flattened enums, the one whose variant the reader lacks.
                    Alt::Object(object) => writer.tags(object).map(|tag| tag.1).find(|tag| {
                        !alts.iter().any(
                            |alt| matches!(alt, Alt::Object(read) if reader.tags(read).any(|other| other.1 == *tag)),
                        )
                    }),
                    _ => None,
                };
                self.about_variant(
                    at,
                    if same_name { Kind::Tagging } else { Kind::Variant },
                    name.unwrap_or(label.name()),
                    example,
                )
            }
            _ => self.mismatch(at, if matches!(written, Alt::Null) { Kind::Null } else { Kind::Type }, example),
        };
        // A string may still happen to be a variant's name.
        Mismatch { always: !listed || label.is_some(), ..mismatch }
    }

    fn about_variant(&self, at: At, kind: Kind, name: &str, example: Option<Value>) -> Mismatch {
        Mismatch { written: format!("`{name}`"), ..self.mismatch(at, kind, example) }
    }
}

/// Orders outcomes from the best: serde goes on to the next alternative only after a refusal.
fn cost(outcome: &[Mismatch]) -> (bool, bool, usize, usize) {
    let count = |test: fn(Kind) -> bool| outcome.iter().filter(|mismatch| test(mismatch.kind)).count();
    (
        count(Kind::refuses) > 0,
        outcome.iter().any(|mismatch| mismatch.always),
        count(Kind::refuses) + count(Kind::loses),
        outcome.len(),
    )
}
