//! The items of the source that may take part in reading one event, found by the words that they mention.

use std::collections::BTreeSet;

/// The traits through which a type may be read or written.
const CONVERSIONS: [&str; 11] = [
    "AsRef",
    "Deserialize",
    "DeserializeAs",
    "Display",
    "From",
    "FromStr",
    "Into",
    "Serialize",
    "SerializeAs",
    "TryFrom",
    "Visitor",
];
const DEFINERS: [&str; 7] = [
    "const",
    "enum",
    "fn",
    "macro_rules",
    "static",
    "struct",
    "type",
];

pub(super) struct Item<'a> {
    /// With its attributes.
    pub text: &'a str,
    /// From its attributes to its body.
    header: &'a str,
}

/// The definitions that `root` leads to, and the conversions of those that serde does not simply derive.
pub(super) fn from<'a>(root: &'a str, items: &'a [Item<'a>]) -> Vec<&'a Item<'a>> {
    let (mut mentioned, mut converted) = (BTreeSet::from([root]), BTreeSet::new());
    let (mut reached, mut rest) = (Vec::new(), Vec::from_iter(items));
    let defined: BTreeSet<_> = items.iter().filter_map(Item::name).collect();
    loop {
        let (found, others): (Vec<_>, Vec<_>) =
            rest.into_iter().partition(|item| match item.name() {
                Some(name) => mentioned.contains(name),
                None if item.has("impl") => {
                    CONVERSIONS.iter().any(|name| item.has(name))
                        && words(item.header).any(|word| converted.contains(word))
                }
                // A macro may define the type that it is given, or one that its own body names.
                None if item.header.contains('!') => {
                    let mut body = items
                        .iter()
                        .filter(|other| {
                            other.has("macro_rules") && other.name() == words(item.header).next()
                        })
                        .flat_map(Item::types);
                    body.any(|name| mentioned.contains(name))
                        || words(item.text).any(|word| {
                            word.starts_with(char::is_uppercase)
                                && mentioned.contains(word)
                                && (converted.contains(word) || !defined.contains(word))
                        })
                }
                None => false,
            });
        if found.is_empty() {
            return reached;
        }
        for item in found {
            let says = |names: &[&str]| words(item.text).any(|word| names.contains(&word));
            if !says(&["Deserialize"]) || says(&["from", "try_from", "remote"]) {
                converted.extend(item.name());
            }
            mentioned.extend(words(item.text));
            reached.push(item);
        }
        rest = others;
    }
}

/// The items of a file, with those of its modules and inherent impls.
pub(super) fn items(text: &str) -> Vec<Item<'_>> {
    let mut items = Vec::new();
    let (mut start, mut header, mut body, mut depth, mut at) = (0, 0, None, 0_usize, 0);
    while let Some(letter) = text[at..].chars().next() {
        let skipped = opaque(&text[at..]);
        let next = at + skipped.unwrap_or(letter.len_utf8());
        let is_before_header = depth == 0
            && text[header..at]
                .trim_matches(['#', '!', ' ', '\t', '\r', '\n'])
                .is_empty();
        let mut ends = false;
        match letter {
            '/' if skipped.is_some() && is_before_header => {
                if start == header {
                    start = next;
                }
                header = next;
            }
            _ if skipped.is_some() => {}
            '{' if depth == 0 => {
                let item = Item {
                    text: "",
                    header: &text[header..at],
                };
                if item.name().is_none()
                    && (item.has("mod") || item.has("impl") && !item.has("for"))
                {
                    (start, header) = (next, next);
                } else {
                    body = body.or(Some(at));
                    depth = 1;
                }
            }
            '{' | '(' | '[' => depth += 1,
            '}' | ')' | ']' => {
                depth = depth.saturating_sub(1);
                ends = depth == 0 && letter == '}';
                if depth == 0 && letter == ']' && text[header..].trim_start().starts_with('#') {
                    header = next;
                }
            }
            ';' => ends = depth == 0,
            _ => {}
        }
        if ends {
            items.push(Item {
                text: &text[start..next],
                header: text.get(header..body.unwrap_or(at)).unwrap_or_default(),
            });
            (start, header, body) = (next, next, None);
        }
        at = next;
    }
    items
}

impl<'a> Item<'a> {
    pub fn name(&self) -> Option<&'a str> {
        let is_modifier = |word: &&str| ["pub", "crate", "super", "async"].contains(word);
        let mut words = words(self.header).skip_while(is_modifier).peekable();
        words.next_if(|word| DEFINERS.contains(word))?;
        words.find(|word| !["fn", "mut"].contains(word))
    }

    /// The structs and enums that its text defines.
    fn types(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        words(self.text)
            .zip(words(self.text).skip(1))
            .filter_map(|(keyword, name)| ["struct", "enum"].contains(&keyword).then_some(name))
    }

    fn has(&self, wanted: &str) -> bool {
        words(self.header).any(|word| word == wanted)
    }
}

pub(super) fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
}

/// The length of the comment or literal that `text` begins with.
fn opaque(text: &str) -> Option<usize> {
    let through = |from: usize, end: &str| {
        text[from..]
            .find(end)
            .map_or(text.len(), |at| from + at + end.len())
    };
    match text.as_bytes() {
        [b'/', b'/', ..] => Some(through(2, "\n")),
        [b'/', b'*', ..] => Some(through(2, "*/")),
        [b'\'', b'\\', _, b'\'', ..] => Some(4),
        [b'\'', _, b'\'', ..] => Some(3),
        [b'r', b'#' | b'"', ..] => {
            let hashes = text[1..].bytes().take_while(|byte| *byte == b'#').count();
            text[1 + hashes..]
                .starts_with('"')
                .then(|| through(2 + hashes, &format!("\"{}", "#".repeat(hashes))))
        }
        [b'"', rest @ ..] => {
            let mut escaped = false;
            let end = rest.iter().position(|byte| {
                let closes = !escaped && *byte == b'"';
                escaped = !escaped && *byte == b'\\';
                closes
            });
            Some(end.map_or(text.len(), |end| end + 2))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_an_event_leads_to_is_reached() {
        let items = super::items(
            r#"mod inner {
                /// A struct { of "doc".
                #[derive(Deserialize)] pub struct Paid { currency: Currency }
                impl From<Row> for Paid { fn from(_: Row) -> Self { parse("row") } }
                #[derive(Deserialize)] #[serde(try_from = "String")] pub(crate) struct Currency(u8);
                impl TryFrom<String> for Currency { fn try_from(text: String) -> R { Self::known(text, '{') } }
                impl Currency { const fn known() { [CODES, "direct"] } fn label() { "label" } }
                const CODES: [&str; 1] = ["listed"];
            }
            fn main() { println!("unrelated }") }"#,
        );
        let text: String = super::from("Paid", &items)
            .iter()
            .map(|item| item.text)
            .collect();
        let literals: Vec<_> = text.split('"').skip(1).step_by(2).collect();
        assert_eq!(literals, ["String", "direct", "listed"]);
    }
}
