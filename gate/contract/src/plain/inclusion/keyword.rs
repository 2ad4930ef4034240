//! The rule for each keyword of the reader.

use std::ptr;

use serde_json::{Value, json};

use super::Inclusion;
use super::ask::ask_locally;
use crate::plain::budget::deeper;
use crate::plain::parts::{ANYTHING, NOTHING, Parts, admits, item, list, named, subjects};

impl<'p> Inclusion<'p> {
    /// Whether the writer implies one keyword of the reader, given that it implies the others.
    pub(super) fn meets(&self, writer: &Parts<'p>, reader: &'p Value, keyword: &str) -> bool {
        if !subjects(keyword).iter().any(|kind| writer.may_be(kind)) {
            return true;
        }
        let value = &reader[keyword];
        let unchanged = |keywords: &[&str]| {
            writer.all.iter().any(|part| {
                let same = |keyword: &&str| self.pair.same_keyword(keyword, part, reader);
                keywords.iter().all(same)
            })
        };
        match keyword {
            "$ref" => {
                let target = self.pair.target(reader);
                target.is_some_and(|target| self.includes(writer, target))
            }
            "allOf" => {
                let mut branches = list(reader, keyword).iter();
                branches.all(|branch| self.includes(writer, branch))
            }
            "anyOf" => unchanged(&[keyword]) || self.branch(writer, reader, keyword).is_some(),
            "oneOf" => unchanged(&[keyword]) || self.one_of(writer, reader),
            "not" => self.excludes(writer, value),
            "if" => self.conditional(writer, reader),
            // These go with `if` and `contains`.
            "then" | "else" | "minContains" | "maxContains" => true,
            "contains" => {
                unchanged(&["contains", "minContains", "maxContains"])
                    || (reader.get("maxContains").is_none()
                        && writer.all.iter().any(|part| {
                            let least = |schema: &Value| {
                                schema.get("minContains").cloned().unwrap_or(json!(1))
                            };
                            let found = part.get(keyword);
                            is_at_most(&least(reader), &least(part))
                                && found.is_some_and(|found| self.inside(&[found], value))
                        }))
            }
            "properties" => named(reader, keyword)
                .all(|(name, schema)| self.inside(&writer.member(name), schema)),
            "patternProperties" => named(reader, keyword)
                .all(|(pattern, schema)| self.pattern(writer, pattern, schema)),
            "additionalProperties" => {
                unchanged(&["properties", "patternProperties", keyword])
                    || self.additional(writer, reader)
            }
            "propertyNames" => self.inside(&writer.each(keyword).collect::<Vec<_>>(), value),
            "dependentSchemas" => named(reader, keyword).all(|(name, schema)| {
                let own: Vec<_> = writer.each(keyword).filter_map(|it| it.get(name)).collect();
                self.includes(&writer.and(&own), schema)
            }),
            "prefixItems" | "items" => (0..=writer.prefix().max(list(reader, "prefixItems").len()))
                .take_while(|index| (*index as u64) < writer.most("maxItems"))
                .take_while(|index| !writer.item(*index).contains(&&NOTHING))
                .all(|index| {
                    item(reader, index)
                        .is_none_or(|schema| self.inside(&writer.item(index), schema))
                }),
            "unevaluatedProperties" | "unevaluatedItems" => writer.all.iter().any(|part| {
                part.get(keyword).is_some_and(|own| {
                    self.inside(&[own], value) && self.evaluates(keyword, part, reader, 0)
                })
            }),
            "type" => {
                writer.kinds().iter().all(|kind| admits(value, kind))
                    || ask_locally(writer, keyword, value)
            }
            "required" => {
                let required = writer.required();
                let mut names = list(reader, keyword).iter().filter_map(Value::as_str);
                names.all(|name| required.contains(&name))
            }
            _ => {
                writer.each(keyword).any(|own| implies(keyword, own, value))
                    || (writer.each("enum").next().is_none() && ask_locally(writer, keyword, value))
                    || (keyword == "enum" && self.lists_only_accepted(writer, reader))
            }
        }
    }

    /// The index of a branch that takes all of the writer.
    fn branch(&self, writer: &Parts<'p>, reader: &'p Value, keyword: &str) -> Option<usize> {
        let branches = list(reader, keyword);
        let is_part = |branch| writer.all.iter().any(|part| self.pair.same(part, branch));
        branches.iter().position(is_part).or_else(|| {
            // Its own branches are tried one by one afterwards.
            let is_ready = writer.by_branch().is_none();
            branches.iter().position(|branch| {
                is_ready && !self.is_empty(&writer.and(&[branch])) && self.includes(writer, branch)
            })
        })
    }

    fn one_of(&self, writer: &Parts<'p>, reader: &'p Value) -> bool {
        self.branch(writer, reader, "oneOf").is_some_and(|taken| {
            let mut branches = list(reader, "oneOf").iter().enumerate();
            branches.all(|(index, branch)| index == taken || self.excludes(writer, branch))
        })
    }

    /// Whether no value of the writer fits a schema.
    fn excludes(&self, writer: &Parts<'p>, schema: &'p Value) -> bool {
        let mut barred: Vec<_> = writer.each("not").collect();
        for branches in writer.each("oneOf").filter_map(Value::as_array) {
            if let Some(taken) = branches.iter().find(|branch| writer.has(branch)) {
                barred.extend(branches.iter().filter(|other| !ptr::eq(*other, taken)));
            }
        }
        let both = writer.and(&[schema]);
        barred.iter().any(|barred| self.pair.same(schema, barred))
            || self.is_empty(&both)
            || barred.iter().any(|barred| self.includes(&both, barred))
            || self.ask(&both, &NOTHING)
    }

    fn conditional(&self, writer: &Parts<'p>, reader: &'p Value) -> bool {
        let arm = |schema: &'p Value, arm: &str| schema.get(arm).unwrap_or(&ANYTHING);
        let condition = &reader["if"];
        let (mut passed, mut failed) = (vec![condition], Vec::new());
        for part in &writer.all {
            if self.pair.same_keyword("if", part, reader) {
                passed.push(arm(part, "then"));
                failed.push(arm(part, "else"));
            }
        }
        (self.includes(&writer.and(&passed), arm(reader, "then"))
            || self.excludes(writer, condition))
            && (self.includes(&writer.and(&failed), arm(reader, "else"))
                || self.includes(writer, condition))
    }

    /// Whether each member whose name fits a pattern fits the schema.
    fn pattern(&self, writer: &Parts<'p>, pattern: &str, schema: &'p Value) -> bool {
        let own = writer.each("patternProperties");
        let own: Vec<_> = own.filter_map(|all| all.get(pattern)).collect();
        self.inside(&own, schema)
            || self.members(
                writer,
                schema,
                &|name| self.pair.matches(pattern, name) != Some(false),
                &|_| true,
            )
    }

    fn additional(&self, writer: &Parts<'p>, reader: &'p Value) -> bool {
        let patterns = || named(reader, "patternProperties").map(|(pattern, _)| pattern);
        let is_additional = |name: &str| {
            reader["properties"].get(name).is_none()
                && !patterns().any(|pattern| self.pair.matches(pattern, name) == Some(true))
        };
        self.members(
            writer,
            &reader["additionalProperties"],
            &is_additional,
            &|own| !patterns().any(|pattern| pattern == own),
        )
    }

    /// Whether the members with the chosen names and patterns fit a schema, as do those with neither.
    fn members(
        &self,
        writer: &Parts<'p>,
        schema: &'p Value,
        by_name: &dyn Fn(&str) -> bool,
        by_pattern: &dyn Fn(&str) -> bool,
    ) -> bool {
        self.inside(&[], schema)
            || writer.all.iter().any(|part| {
                part.get("additionalProperties")
                    .is_some_and(|rest| self.inside(&[rest], schema))
                    && named(part, "properties").all(|(name, _)| {
                        !by_name(name) || self.inside(&writer.member(name), schema)
                    })
                    && named(part, "patternProperties")
                        .all(|(pattern, own)| !by_pattern(pattern) || self.inside(&[own], schema))
            })
    }

    fn inside(&self, writer: &[&'p Value], reader: &'p Value) -> bool {
        deeper(&self.nesting, || self.holds(writer, reader))
    }
}

/// Whether one value of a keyword plainly implies another.
fn implies(keyword: &str, own: &Value, other: &Value) -> bool {
    match (keyword, own, other) {
        _ if own == other => true,
        ("enum", Value::Array(own), Value::Array(other)) => own.iter().all(|it| other.contains(it)),
        ("maximum" | "exclusiveMaximum" | "maxLength" | "maxItems" | "maxProperties", ..) => {
            is_at_most(own, other)
        }
        ("minimum" | "exclusiveMinimum" | "minLength" | "minItems" | "minProperties", ..) => {
            is_at_most(other, own)
        }
        _ => false,
    }
}

fn is_at_most(left: &Value, right: &Value) -> bool {
    let whole = |value: &Value| value.as_number()?.as_i128();
    match (whole(left), whole(right)) {
        (Some(left), Some(right)) => left <= right,
        // Strictly, since an integer may round to the float that it is above.
        _ => left == right || left.as_f64() < right.as_f64(),
    }
}
