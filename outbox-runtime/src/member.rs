//! The members of a set, as constants that the compiler joins and checks.

use crate::decode_error::DecodeError;
use crate::downcast::newer_form;

/// One event of a set, with the versions that the set reads.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub event_type: &'static str,
    /// The newest.
    pub version: u32,
    pub oldest: u32,
    pub aggregate: &'static str,
}

/// The members of each variant of a set.
pub type Variants = &'static [&'static [Member]];

/// How many events the variants have in all.
pub const fn count(variants: Variants) -> usize {
    let (mut index, mut count) = (0, 0);
    while index < variants.len() {
        (index, count) = (index + 1, count + variants[index].len());
    }
    count
}

/// `N` is the [`count`].
pub const fn join<const N: usize>(variants: Variants) -> [Member; N] {
    let mut all = [Member {
        event_type: "",
        version: 0,
        oldest: 0,
        aggregate: "",
    }; N];
    let (mut variant, mut filled) = (0, 0);
    while variant < variants.len() {
        let mut index = 0;
        while index < variants[variant].len() {
            all[filled] = variants[variant][index];
            (index, filled) = (index + 1, filled + 1);
        }
        variant += 1;
    }
    all
}

/// Whether one of the members has this name.
#[inline]
pub const fn holds(members: &[Member], event_type: &str) -> bool {
    let mut index = 0;
    while index < members.len() && !same(members[index].event_type, event_type) {
        index += 1;
    }
    index < members.len()
}

/// Whether a variant has an event that an earlier variant has too.
pub const fn repeats(variants: Variants, variant: usize) -> bool {
    let mut pair = 0;
    let own = variants[variant];
    while pair < variant * own.len()
        && !holds(variants[pair / own.len()], own[pair % own.len()].event_type)
    {
        pair += 1;
    }
    pair < variant * own.len()
}

/// Whether a variant holds one event, which is a later version of the event in the variant before it.
pub const fn follows(variants: Variants, variant: usize) -> bool {
    match (variants[variant - 1], variants[variant]) {
        ([earlier], [later]) => {
            same(earlier.event_type, later.event_type) && earlier.version < later.oldest
        }
        _ => false,
    }
}

/// The one member of a set whose variants are the versions of an event.
pub const fn span(variants: Variants) -> [Member; 1] {
    [Member {
        oldest: variants[0][0].oldest,
        ..variants[variants.len() - 1][0]
    }]
}

/// In a set of versions, the variant that reads the newest form that the message holds.
pub fn newest_variant(
    variants: Variants,
    event_type: &str,
    version: u32,
    payload: &[u8],
) -> Result<usize, DecodeError> {
    let [all] = span(variants);
    let newest = newer_form(payload, version, all.version).map_or(version, |(newer, _)| newer);
    let reader_of = |version| {
        variants
            .iter()
            .position(|members| (members[0].oldest..=members[0].version).contains(&version))
    };
    match reader_of(newest).or_else(|| reader_of(version)) {
        _ if event_type != all.event_type => Err(DecodeError::unknown_type(event_type, version)),
        Some(variant) => Ok(variant),
        None if version > all.version => {
            Err(DecodeError::newer(all.event_type, version, all.version))
        }
        None => Err(DecodeError::retired(all.event_type, version)),
    }
}

/// Equality, for constants.
#[inline]
pub const fn same(left: &str, right: &str) -> bool {
    let (left, right, mut index) = (left.as_bytes(), right.as_bytes(), 0);
    if left.len() != right.len() {
        return false;
    }
    while index < left.len() && left[index] == right[index] {
        index += 1;
    }
    index == left.len()
}
