//! The structs that seem to derive `OutboxEvent`, whether or not a build has them.

use std::collections::BTreeSet;
use std::fs;

use outbox_contract::contract::EventVersion;

use super::cargo::{Workspace, can_hold_contracts};
use super::event::Declaration;
use super::location::{Location, tidy_path};
use super::tokens::{Token, attributes, flatten, has_word, settings};
use crate::error::Result;
use crate::files;

/// Those of the members' libraries and binaries, and whether a macro may write more.
pub fn find(workspace: &Workspace) -> Result<(Vec<Declaration>, bool)> {
    let mut paths = BTreeSet::new();
    for member in &workspace.members {
        for target in member
            .targets
            .iter()
            .filter(|target| can_hold_contracts(target))
        {
            let folder = target.src_path.with_file_name("").into_std_path_buf();
            paths.insert(target.src_path.clone().into_std_path_buf());
            // Beside the manifest lie the tests and the build's output too.
            if folder != member.manifest_path.as_std_path().with_file_name("") {
                paths.extend(
                    files::list(&folder, "rs")?
                        .into_iter()
                        .map(|file| folder.join(file)),
                );
            }
        }
    }
    let (mut found, mut may_be_more) = (Vec::new(), false);
    for path in paths {
        let text = fs::read_to_string(&path)
            .ok()
            .filter(|text| text.contains("OutboxEvent"));
        let tokens = text
            .and_then(|text| text.parse().ok())
            .map(flatten)
            .unwrap_or_default();
        let file = tidy_path(
            &path
                .strip_prefix(&workspace.root)
                .unwrap_or(&path)
                .to_string_lossy(),
        );
        // The attributes since the last item.
        let mut start = 0;
        for (index, token) in tokens.iter().enumerate() {
            if token.word() == Some("struct") {
                let own: Vec<_> = attributes(&tokens[start..index])
                    .map(|(inside, _)| inside)
                    .collect();
                if own
                    .iter()
                    .any(|inside| has_word(inside, "derive") && has_word(inside, "OutboxEvent"))
                {
                    match tokens.get(index + 1) {
                        Some(Token::Word(ident, line)) => found.push(Declaration {
                            id: declared_id(ident, &own),
                            ident: ident.clone(),
                            location: Location {
                                file: file.clone(),
                                line: *line,
                            },
                        }),
                        _ => may_be_more = true,
                    }
                }
                start = index;
            }
        }
    }
    Ok((found, may_be_more))
}

/// The name and version that the derive would give a struct.
fn declared_id(ident: &str, attributes: &[&[Token]]) -> EventVersion {
    let setting = |wanted: &str| {
        let mut own = attributes
            .iter()
            .filter(|inside| has_word(inside, "outbox"))
            .flat_map(|inside| settings(inside));
        own.find_map(|(key, value)| (key == wanted).then_some(value))
    };
    let suffix = ident
        .rsplit_once('V')
        .and_then(|(stem, digits)| Some((stem, digits.parse().ok()?)));
    let (stem, version) = suffix
        .filter(|(stem, _)| !stem.is_empty())
        .unwrap_or((ident, 1));
    EventVersion {
        name: setting("name").unwrap_or(stem).to_owned(),
        version: setting("version")
            .and_then(|number| number.parse().ok())
            .unwrap_or(version),
    }
}
