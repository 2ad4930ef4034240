//! One definition for a type that several versions have.

use std::collections::HashMap;
use std::hash::Hash;

use super::catalogue::Catalogue;
use super::types::{Body, Definition, Type};

/// Each version's definitions. One that has the Rust name and the shape of an earlier one is an alias of that one.
pub fn definitions(catalogue: &Catalogue) -> Vec<Vec<Definition>> {
    let all: Vec<_> = catalogue
        .versions
        .iter()
        .flat_map(|version| {
            version
                .definitions
                .iter()
                .map(move |one| (&version.root, one))
        })
        .collect();
    let indexes: HashMap<_, _> = all
        .iter()
        .enumerate()
        .map(|(index, (_, one))| (&one.name, index))
        .collect();
    let (mut outlines, mut held) = (Vec::new(), Vec::new());
    for (root, definition) in &all {
        let mut body = definition.body.clone();
        let names = body.names_mut().into_iter().map(std::mem::take);
        held.push(
            names
                .filter_map(|name| indexes.get(&name).copied())
                .collect::<Vec<_>>(),
        );
        // An event's own type keeps its whole name, and so is never shared.
        let name = definition
            .name
            .strip_prefix(*root)
            .filter(|short| !short.is_empty());
        outlines.push((
            name.unwrap_or(&definition.name),
            serde_json::to_string(&body).unwrap_or_default(),
        ));
    }
    // Types that look alike are split by what they hold, until nothing changes. That also ends for recursive types.
    let mut firsts = first_of_each(outlines);
    loop {
        let contents = held.iter().zip(&firsts).map(|(held, own)| {
            (
                own,
                held.iter().map(|index| firsts[*index]).collect::<Vec<_>>(),
            )
        });
        match first_of_each(contents) {
            same if same == firsts => break,
            finer => firsts = finer,
        }
    }
    let mut shared = all
        .iter()
        .zip(firsts)
        .map(|((_, own), first)| match all[first].1 {
            first if first.name == own.name => (*own).clone(),
            first => Definition {
                name: own.name.clone(),
                doc: own.doc.clone(),
                body: Body::Alias {
                    of: Type::Named(first.name.clone()),
                    is_recursive: false,
                },
            },
        });
    let versions = catalogue.versions.iter();
    versions
        .map(|version| shared.by_ref().take(version.definitions.len()).collect())
        .collect()
}

/// For each key, the index of the first that equals it.
fn first_of_each<K: Eq + Hash>(keys: impl IntoIterator<Item = K>) -> Vec<usize> {
    let mut firsts = HashMap::new();
    keys.into_iter()
        .enumerate()
        .map(|(index, key)| *firsts.entry(key).or_insert(index))
        .collect()
}
