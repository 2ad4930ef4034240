//! Proves inclusion one keyword of the reader at a time, so that the prover sees only what has changed.
//!
//! Each rule is sufficient and none is necessary: `false` means only that there is no proof.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::ptr;

use serde_json::{Value, json};

use super::dialect::{Holds, Keywords};
use super::pair::{Address, Pair, is_recursive};
use super::parts::{ANYTHING, NOTHING, Parts, admits, item, list, member, named, subjects};
use crate::prover;

const MAX_DEPTH: usize = 400;
const MAX_STEPS: usize = 200_000;
const MAX_PROOFS: usize = 60;
/// On recursive schemas the prover's time grows exponentially.
const MAX_RECURSIVE_BYTES: usize = 600;
/// How far to look for a contradiction, such as two tags.
const CONTRADICTION_DEPTH: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// The prover gets only keywords that hold no schema.
    Quick,
    Thorough,
}

type Claim = (Vec<Address>, Address);

#[derive(Clone, Copy)]
enum State {
    /// Being proved, for values this deep in the payload.
    Assumed(usize),
    /// Proved from an assumption, for values at least this deep.
    Derived(usize),
    Settled(bool),
}

pub struct Inclusion<'p> {
    pair: &'p Pair,
    effort: Effort,
    claims: RefCell<HashMap<Claim, State>>,
    /// In order, to take back those that rest on an assumption which fails.
    proved: RefCell<Vec<Claim>>,
    relied_on: RefCell<BTreeSet<Claim>>,
    reliances: Cell<usize>,
    nesting: Cell<usize>,
    depth: Cell<usize>,
    steps: Cell<usize>,
    proofs: Cell<usize>,
}

impl<'p> Inclusion<'p> {
    pub fn new(pair: &'p Pair, effort: Effort) -> Self {
        Self {
            pair,
            effort,
            claims: RefCell::default(),
            proved: RefCell::default(),
            relied_on: RefCell::default(),
            reliances: Cell::new(0),
            nesting: Cell::new(0),
            depth: Cell::new(0),
            steps: Cell::new(0),
            proofs: Cell::new(0),
        }
    }

    /// Whether the reader accepts each value that all of the writer's schemas do.
    pub fn holds(&self, writer: &[&'p Value], reader: &'p Value) -> bool {
        self.includes(&Parts::new(self.pair, writer), reader)
    }

    pub fn includes(&self, writer: &Parts<'p>, reader: &'p Value) -> bool {
        let reader = self.pair.resolve(reader);
        if *reader == true || writer.all.iter().any(|part| self.pair.same(part, reader)) {
            return true;
        }
        let claim = (writer.addresses(), ptr::from_ref(reader));
        match self.claims.borrow().get(&claim) {
            Some(State::Settled(holds)) => return *holds,
            // Induction on the size of the value: a claim may be assumed only for a value inside this one.
            Some(State::Assumed(nesting)) => {
                self.relied_on.borrow_mut().insert(claim.clone());
                self.reliances.update(|count| count + 1);
                return *nesting < self.nesting.get();
            }
            Some(State::Derived(nesting)) if *nesting <= self.nesting.get() => {
                self.reliances.update(|count| count + 1);
                return true;
            }
            _ => {}
        }
        if self.depth.get() > MAX_DEPTH || !spend(&self.steps, MAX_STEPS) {
            return false;
        }
        let assumed = State::Assumed(self.nesting.get());
        self.claims.borrow_mut().insert(claim.clone(), assumed);
        let (before, reliances) = (self.proved.borrow().len(), self.reliances.get());
        let holds = deeper(&self.depth, || self.prove(writer, reader));
        let (mut claims, mut proved) = (self.claims.borrow_mut(), self.proved.borrow_mut());
        let mut state = State::Settled(holds);
        if holds && self.reliances.get() > reliances {
            state = State::Derived(self.nesting.get());
            proved.push(claim.clone());
        } else if !holds && self.relied_on.borrow().contains(&claim) {
            for later in proved.drain(before..) {
                claims.remove(&later);
            }
        }
        claims.insert(claim, state);
        holds
    }

    /// Whether the parts plainly contradict each other.
    pub fn is_empty(&self, parts: &Parts<'p>) -> bool {
        self.contradicts(parts, CONTRADICTION_DEPTH)
    }

    fn prove(&self, writer: &Parts<'p>, reader: &'p Value) -> bool {
        let mut keywords = reader.as_object().into_iter().flat_map(Keywords::keys);
        let met = |keyword: &String| {
            self.meets(writer, reader, keyword) || self.ask(writer, &demand(reader, keyword))
        };
        (reader.is_object() && keywords.all(met))
            || self.is_empty(writer)
            || self.lists_only_accepted(writer, reader)
            || self.in_each(writer.by_branch(), reader)
            || ((reader.get("anyOf").is_some() || reader.get("oneOf").is_some())
                && self.in_each(writer.by_kind(), reader))
            || (*reader == false && self.ask(writer, reader))
    }

    fn in_each(&self, cases: Option<Vec<Parts<'p>>>, reader: &'p Value) -> bool {
        cases.is_some_and(|cases| cases.iter().all(|case| self.includes(case, reader)))
    }

    fn inside(&self, writer: &[&'p Value], reader: &'p Value) -> bool {
        deeper(&self.nesting, || self.holds(writer, reader))
    }

    /// Whether the writer implies one keyword of the reader, given that it implies the others.
    fn meets(&self, writer: &Parts<'p>, reader: &'p Value, keyword: &str) -> bool {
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

    /// For a value that fits both, whether the reader evaluates each member or item that the writer does. At
    /// depth 0 their own `unevaluated` keyword does not count.
    fn evaluates(
        &self,
        unevaluated: &str,
        writer: &'p Value,
        reader: &'p Value,
        depth: usize,
    ) -> bool {
        let (ours, theirs) = (
            Parts::new(self.pair, &[writer]),
            Parts::new(self.pair, &[reader]),
        );
        let of_items = unevaluated == "unevaluatedItems";
        let rest = if of_items {
            "items"
        } else {
            "additionalProperties"
        };
        let takes_all = |parts: &Parts<'p>| {
            let mut inner = parts.all.iter().skip(usize::from(depth == 0));
            parts.each(rest).next().is_some() || inner.any(|part| part.get(unevaluated).is_some())
        };
        if takes_all(&theirs) {
            return true;
        }
        let covered = |part: &'p Value, keyword: &str| {
            let unchanged = |keywords: &[&str]| {
                theirs.all.iter().any(|other| {
                    let same = |keyword: &&str| self.pair.same_keyword(keyword, part, other);
                    keywords.iter().all(same)
                })
            };
            match keyword {
                "properties" if !of_items => named(part, keyword).all(|(name, _)| {
                    let mut found = theirs.all.iter().map(|it| member(self.pair, it, name));
                    found.any(|schemas| schemas.is_some_and(|schemas| !schemas.is_empty()))
                }),
                "patternProperties" if !of_items => named(part, keyword)
                    .all(|(pattern, _)| theirs.each(keyword).any(|all| all.get(pattern).is_some())),
                "prefixItems" if of_items => list(part, keyword).len() <= theirs.prefix(),
                "contains" if of_items => unchanged(&[keyword]),
                "dependentSchemas" => unchanged(&[keyword]),
                "if" => unchanged(&["if", "then", "else"]),
                "anyOf" | "oneOf" => {
                    unchanged(&[keyword])
                        || list(part, keyword).iter().all(|own| {
                            let mut others = theirs.all.iter().flat_map(|it| list(it, keyword));
                            others.any(|other| {
                                depth < CONTRADICTION_DEPTH
                                    && self.includes(&ours.and(&[own]), other)
                                    && self.evaluates(unevaluated, own, other, depth + 1)
                            })
                        })
                }
                _ => true,
            }
        };
        !takes_all(&ours)
            && ours.all.iter().all(|part| {
                let mut keywords = part.as_object().into_iter().flat_map(Keywords::keys);
                keywords.all(|keyword| covered(part, keyword))
            })
    }

    fn lists_only_accepted(&self, writer: &Parts<'p>, reader: &'p Value) -> bool {
        let members = writer.each("enum").find_map(Value::as_array);
        members.is_some_and(|members| {
            members.iter().all(|value| {
                self.pair.accepts(reader, value) == Some(true) || self.refuses(writer, value)
            })
        })
    }

    fn refuses(&self, parts: &Parts<'p>, value: &Value) -> bool {
        let lacks = |members: &Vec<Value>| value.is_string() && !members.contains(value);
        parts.each("enum").filter_map(Value::as_array).any(lacks)
            || (parts.given().iter()).any(|part| self.pair.accepts(part, value) == Some(false))
    }

    fn contradicts(&self, parts: &Parts<'p>, depth: usize) -> bool {
        let kinds = parts.kinds();
        if kinds.is_empty() {
            return true;
        }
        if let Some(members) = parts.each("enum").find_map(Value::as_array) {
            return members.iter().all(|value| self.refuses(parts, value));
        }
        let Some(depth) = depth.checked_sub(1) else {
            return false;
        };
        let lacks =
            |name: &&str| self.contradicts(&Parts::new(self.pair, &parts.member(name)), depth);
        spend(&self.steps, MAX_STEPS)
            && ((kinds == ["object"] && parts.required().iter().any(lacks))
                || (parts.by_branch())
                    .is_some_and(|cases| cases.iter().all(|case| self.contradicts(case, depth))))
    }

    /// Gives the prover a demand of the reader: first without the members that it does not name.
    fn ask(&self, writer: &Parts<'p>, demand: &Value) -> bool {
        if self.effort == Effort::Quick || !spend(&self.proofs, MAX_PROOFS + self.spare_proofs()) {
            return false;
        }
        let demand = self.pair.document(demand.clone());
        let text = demand.to_string();
        let whole: Vec<_> = writer.given().iter().copied().cloned().collect();
        let mut trimmed = whole.clone();
        let members = trimmed
            .iter_mut()
            .filter_map(|part| part.get_mut("properties")?.as_object_mut());
        for (name, schema) in members.flatten() {
            if !text.contains(&Value::from(name.as_str()).to_string()) {
                *schema = json!(true);
            }
        }
        let mut tries = vec![trimmed, whole];
        tries.dedup();
        tries.into_iter().any(|mut parts| {
            parts.push(json!(true));
            let writer = self.pair.document(json!({"allOf": parts}));
            let is_small = text.len() + writer.to_string().len() <= MAX_RECURSIVE_BYTES;
            (is_small || !(is_recursive(&demand) || is_recursive(&writer)))
                && prover::covers_with_formats(&demand, &writer)
        })
    }

    /// The root always gets its turn.
    fn spare_proofs(&self) -> usize {
        if self.depth.get() == 1 { MAX_STEPS } else { 0 }
    }
}

/// Gives the prover one keyword, and those of the writer that bear on the same kind of value.
fn ask_locally(writer: &Parts, keyword: &str, value: &Value) -> bool {
    let bears = |own: &str| {
        Holds::of(own) == Holds::Data
            && own != "$ref"
            && subjects(own)
                .iter()
                .any(|kind| subjects(keyword).contains(kind))
    };
    let parts = writer.all.iter().map(|part| only(part, &bears));
    let parts: Vec<_> = parts.chain([json!(true)]).collect();
    prover::covers_with_formats(&json!({keyword: value}), &json!({"allOf": parts}))
}

/// A keyword of the reader, with those that its meaning depends on.
fn demand(reader: &Value, keyword: &str) -> Value {
    let companions: &[&str] = match keyword {
        "unevaluatedProperties" | "unevaluatedItems" => return reader.clone(),
        "additionalProperties" => &["properties", "patternProperties"],
        "items" => &["prefixItems"],
        "if" => &["then", "else"],
        "contains" => &["minContains", "maxContains"],
        _ => &[],
    };
    only(reader, &|own| own == keyword || companions.contains(&own))
}

fn only(schema: &Value, keep: &dyn Fn(&str) -> bool) -> Value {
    let Value::Object(keywords) = schema else {
        return schema.clone();
    };
    let kept = keywords.iter().filter(|(keyword, _)| keep(keyword));
    kept.map(|(keyword, value)| (keyword.clone(), value.clone()))
        .collect()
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

pub fn spend(spent: &Cell<usize>, limit: usize) -> bool {
    spent.set(spent.get() + 1);
    spent.get() <= limit
}

pub fn deeper<T>(depth: &Cell<usize>, work: impl FnOnce() -> T) -> T {
    depth.set(depth.get() + 1);
    let result = work();
    depth.set(depth.get() - 1);
    result
}
