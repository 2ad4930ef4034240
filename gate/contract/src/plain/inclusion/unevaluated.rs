//! What `unevaluatedProperties` and `unevaluatedItems` see.

use serde_json::Value;

use super::{CONTRADICTION_DEPTH, Inclusion};
use crate::plain::dialect::Keywords;
use crate::plain::parts::{Parts, list, member, named};

impl<'p> Inclusion<'p> {
    /// For a value that fits both, whether the reader evaluates each member or item that the writer does. At
    /// depth 0 their own `unevaluated` keyword does not count.
    pub(super) fn evaluates(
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
}
