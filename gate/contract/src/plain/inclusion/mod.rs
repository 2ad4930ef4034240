//! Proves inclusion one keyword of the reader at a time, so that the prover sees only what has changed.
//!
//! Each rule is sufficient and none is necessary: `false` means only that there is no proof.

mod ask;
mod keyword;
mod unevaluated;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::ptr;

use serde_json::Value;

use super::budget::{deeper, spend};
use super::dialect::Keywords;
use super::pair::{Address, Pair};
use super::parts::Parts;

const MAX_DEPTH: usize = 400;
const MAX_STEPS: usize = 200_000;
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
            self.meets(writer, reader, keyword) || self.ask_about(writer, reader, keyword)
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
}
