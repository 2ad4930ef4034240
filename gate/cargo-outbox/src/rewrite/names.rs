//! What a path means in a module, and how another module can name the same thing.

use std::collections::VecDeque;

use super::tree::{Id, Reach, Tree, child};

const PRELUDE: &str = "AsRef Box Clone Copy Debug Default Drop Eq Err Fn FnMut FnOnce From FromIterator Hash Into IntoIterator Iterator \
                       None Ok Option Ord PartialEq PartialOrd Result Self Send Sized Some String Sync ToOwned ToString TryFrom TryInto Vec";
const COLLECTIONS: [&str; 7] = [
    "BTreeMap",
    "BTreeSet",
    "BinaryHeap",
    "HashMap",
    "HashSet",
    "LinkedList",
    "VecDeque",
];

#[derive(Clone, PartialEq)]
pub enum Target {
    /// In the workspace. The tree has no item for one that a macro defines.
    Own(Id),
    /// In another crate or in the prelude, by a path that holds everywhere.
    Outside(Vec<String>),
}

/// The lookups under way, since imports may go in circles.
type Stack = Vec<Id>;

impl Tree {
    /// What the start of `path` names, and how many of its segments that takes.
    pub(super) fn resolve(&self, module: &[String], path: &[String]) -> (Target, usize) {
        let resolved = self.follow(module, path, true, &mut Stack::new());
        match &resolved.0 {
            // A type that no `use` names comes from the prelude, from another crate's glob, or from a macro.
            Target::Outside(outside)
                if outside[..] == path[..1] && path[0].starts_with(char::is_uppercase) =>
            {
                match path[0].as_str() {
                    name if PRELUDE.split(' ').any(|known| known == name) => resolved,
                    name if COLLECTIONS.contains(&name) => (
                        Target::Outside(["std", "collections", name].map(str::to_owned).into()),
                        1,
                    ),
                    name => (Target::Own(child(module, name)), 1),
                }
            }
            _ => resolved,
        }
    }

    /// The shortest path to `id` that code in `from` may use.
    pub(super) fn path_to(&self, id: &[String], from: &[String]) -> String {
        let root = if id[0] == from[0] { "crate" } else { &id[0] };
        let Some((name, home)) = id.split_last().filter(|_| id.len() > 1) else {
            return root.to_owned();
        };
        if home == from {
            return name.clone();
        } else if *home == from[..from.len() - 1] {
            return format!("super::{name}");
        }
        let is_visible = |reach, module: &[String]| {
            reach == Reach::Public
                || reach == Reach::Crate && id[0] == from[0]
                || from.starts_with(module)
        };
        let mut pending = VecDeque::from([(id[..1].to_vec(), root.to_owned())]);
        while let Some((module, path)) = pending.pop_front() {
            let found = self.lookup(&module, name, true, &mut Stack::new());
            if found.is_some_and(|(target, reach)| {
                target == Target::Own(id.to_vec())
                    && is_visible(reach, &module)
                    && (reach != Reach::Module || module == home)
            }) {
                return format!("{path}::{name}");
            }
            let inner = self.modules.iter().filter(|(inner, one)| {
                inner[..inner.len() - 1] == module && is_visible(one.reach, &module)
            });
            pending.extend(
                inner.map(|(inner, _)| (inner.clone(), format!("{path}::{}", inner[module.len()]))),
            );
        }
        format!("{root}::{}", id[1..].join("::"))
    }

    fn follow(
        &self,
        module: &[String],
        path: &[String],
        through_globs: bool,
        stack: &mut Stack,
    ) -> (Target, usize) {
        let parent = |id: &[String]| Target::Own(id[..(id.len() - 1).max(1)].to_vec());
        let mut target = match path.first().map_or("self", String::as_str) {
            "crate" => Target::Own(module[..1].to_vec()),
            "self" => Target::Own(module.to_vec()),
            "super" => parent(module),
            name => match self.lookup(module, name, through_globs, stack) {
                Some((target, _)) => target,
                None if self.modules.contains_key(&path[..1]) => Target::Own(path[..1].to_vec()),
                None => Target::Outside(path[..1].to_vec()),
            },
        };
        for (taken, name) in path.iter().enumerate().skip(1) {
            target = match &target {
                Target::Own(id) if name == "super" => parent(id),
                Target::Own(id) if self.modules.contains_key(id) => self
                    .lookup(id, name, true, stack)
                    .map_or(Target::Own(child(id, name)), |(target, _)| target),
                _ => return (target, taken),
            };
        }
        (target, path.len())
    }

    fn lookup(
        &self,
        module: &[String],
        name: &str,
        through_globs: bool,
        stack: &mut Stack,
    ) -> Option<(Target, Reach)> {
        let id = child(module, name);
        if let Some(reach) = self
            .item(&id)
            .map(|item| item.reach)
            .or_else(|| Some(self.modules.get(&id)?.reach))
        {
            return Some((Target::Own(id), reach));
        }
        let imports = &self
            .modules
            .get(module)
            .filter(|_| !stack.contains(&id))?
            .imports;
        stack.push(id);
        let found = match imports
            .iter()
            .find(|import| import.name.as_deref() == Some(name))
        {
            Some(import) => Some(match self.follow(module, &import.path, true, stack) {
                (Target::Outside(start), taken) => (
                    Target::Outside([&start, &import.path[taken..]].concat()),
                    import.reach,
                ),
                (Target::Own(start), taken) => (
                    Target::Own([&start, &import.path[taken..]].concat()),
                    import.reach,
                ),
            }),
            None => imports
                .iter()
                .filter(|import| through_globs && import.name.is_none())
                .find_map(|glob| {
                    let Target::Own(other) = self.follow(module, &glob.path, false, stack).0 else {
                        return None;
                    };
                    Some((self.lookup(&other, name, true, stack)?.0, glob.reach))
                }),
        };
        stack.pop();
        found
    }
}
