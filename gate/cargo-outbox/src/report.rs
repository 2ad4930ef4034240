//! The findings, for a terminal, a program, GitHub Actions or a pull request. Users' text stays text in each.

use std::collections::{BTreeSet, HashMap};
use std::fmt::{self, Write};

use outbox_contract::compatibility::Direction;
use outbox_contract::json::{compact, pretty};
use serde_json::json;

use crate::gate::safe::SafeChange;
use crate::gate::{Finding, Severity, waiver};

/// The human report lists this many safe changes. The Markdown one has them all.
const MAX_SAFE_CHANGES: usize = 10;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// For a terminal
    Human,
    /// For a program
    Json,
    /// Annotations for GitHub Actions, and then the human report
    Github,
    /// For a pull request
    Markdown,
}

pub struct Report {
    pub findings: Vec<Finding>,
    pub safe: Vec<SafeChange>,
    /// What was compared with what, as a sentence.
    pub scope: String,
    /// The workspace's path within the repository.
    pub prefix: String,
}

impl Report {
    pub fn passes(&self) -> bool {
        self.findings
            .iter()
            .all(|finding| finding.severity != Severity::Breaking)
    }

    pub fn render(&mut self, format: Format) -> String {
        self.findings
            .sort_by_cached_key(|finding| (finding.severity, finding.id()));
        let mut out = String::new();
        // Writing to a string cannot fail.
        let _ = match format {
            Format::Human => self.human(&mut out),
            Format::Json => out.write_str(&self.json()),
            Format::Github => self.github(&mut out),
            Format::Markdown => self.markdown(&mut out),
        };
        out
    }

    /// The findings of each change. All but the JSON report show only the first, and where else it applies.
    fn groups(&self) -> Vec<Vec<&Finding>> {
        let (mut groups, mut places) = (Vec::<Vec<_>>::new(), HashMap::new());
        for finding in &self.findings {
            let place = finding.cause().map_or(groups.len(), |cause| {
                *places.entry(cause).or_insert(groups.len())
            });
            match groups.get_mut(place) {
                Some(group) => group.push(finding),
                None => groups.push(vec![finding]),
            }
        }
        groups
    }

    fn grouped_verdict(&self) -> String {
        let firsts: Vec<_> = self.groups().iter().map(|group| group[0]).collect();
        self.verdict(&firsts)
    }

    /// The entries that would let every breaking finding pass.
    fn waivers(&self) -> Vec<String> {
        let (mut entries, mut seen) = (Vec::new(), BTreeSet::new());
        for group in self.groups() {
            if group[0].severity == Severity::Breaking && group[0].rule != "stale" {
                let entry = waiver::template(&group);
                if seen.insert(entry.clone()) {
                    entries.push(entry);
                }
            }
        }
        entries
    }

    fn verdict(&self, findings: &[&Finding]) -> String {
        let count = |severity| {
            findings
                .iter()
                .filter(|one| one.severity == severity)
                .count()
        };
        let counted = |severity, word| match count(severity) {
            0 => String::new(),
            1 => format!(", 1 {word}"),
            count => format!(", {count} {word}s"),
        };
        let rest = counted(Severity::Breaking, "breaking finding")
            + &counted(Severity::Warning, "warning")
            + &counted(Severity::Info, "note");
        format!(
            "{}{rest}. {}",
            if self.passes() { "Safe" } else { "Blocked" },
            self.scope
        )
    }

    fn human(&self, out: &mut String) -> fmt::Result {
        for group in self.groups() {
            let finding = group[0];
            writeln!(
                out,
                "{}[{}]: {}",
                word(finding.severity),
                finding.rule,
                printable(&subject(finding))
            )?;
            if let Some(location) = &finding.location {
                writeln!(out, "  --> {}", printable(&location.to_string()))?;
            }
            for line in details(&group) {
                writeln!(out, "  {}", printable(&line))?;
            }
            writeln!(out)?;
        }
        for change in self.safe.iter().take(MAX_SAFE_CHANGES) {
            let line = format!("safe: {}: {}", change.id, change.sentence);
            writeln!(out, "{}", printable(&line))?;
        }
        if let more @ 1.. = self.safe.len().saturating_sub(MAX_SAFE_CHANGES) {
            writeln!(out, "safe: {more} more, which `--format markdown` lists.")?;
        }
        if !self.safe.is_empty() {
            writeln!(out)?;
        }
        let waivers = self.waivers();
        if !waivers.is_empty() {
            writeln!(out, "{}\n", invitation())?;
        }
        for entry in waivers {
            for line in entry.lines() {
                writeln!(out, "  {}", printable(line))?;
            }
            writeln!(out)?;
        }
        writeln!(out, "{}", printable(&self.grouped_verdict()))
    }

    fn json(&self) -> String {
        let findings = self.findings.iter().map(|finding| {
            let mut object = json!(finding);
            object["file"] = json!(finding.location.as_ref().map(|location| &location.file));
            object["line"] = json!(finding.location.as_ref().map(|location| location.line));
            object
        });
        let all: Vec<_> = self.findings.iter().collect();
        let report = json!({"passed": self.passes(), "summary": self.verdict(&all), "findings": findings.collect::<Vec<_>>()});
        pretty(&report, &|at| at == "/findings/*/example")
    }

    fn github(&self, out: &mut String) -> fmt::Result {
        let data = |text: &str| printable(text).replace('%', "%25");
        let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
        for group in self.groups() {
            let finding = group[0];
            let level = match finding.severity {
                Severity::Breaking => "error",
                Severity::Warning => "warning",
                Severity::Info => "notice",
            };
            let place = finding.location.as_ref().map(|at| {
                format!(
                    "file={},line={},",
                    property(&format!("{}{}", self.prefix, at.file)),
                    at.line
                )
            });
            let title = property(&format!("{} ({})", subject(finding), finding.rule));
            let lines: Vec<_> = details(&group).iter().map(|line| data(line)).collect();
            writeln!(
                out,
                "::{level} {}title={title}::{}",
                place.unwrap_or_default(),
                lines.join("%0A")
            )?;
        }
        let mut human = String::new();
        self.human(&mut human)?;
        human
            .lines()
            .try_for_each(|line| writeln!(out, "{}", inert(line)))
    }

    fn markdown(&self, out: &mut String) -> fmt::Result {
        writeln!(
            out,
            "### Event contracts\n\n{}",
            prose(&self.grouped_verdict())
        )?;
        for group in self.groups() {
            let finding = group[0];
            let place = finding
                .location
                .as_ref()
                .map(|at| format!(" at {}", prose(&format!("`{}{at}`", self.prefix))))
                .unwrap_or_default();
            writeln!(
                out,
                "\n**{}** `{}`: {}{place}\n",
                word(finding.severity),
                finding.rule,
                prose(&subject(finding))
            )?;
            writeln!(out, "{}\n", prose(&finding.message))?;
            for line in elsewhere(&group).into_iter().chain(consumers(&group)) {
                writeln!(out, "{}\n", prose(&line))?;
            }
            if let Some(example) = &finding.example {
                // JSON on one line cannot begin with a fence.
                writeln!(out, "```json\n{}\n```\n", printable(&compact(example)))?;
            }
            writeln!(out, "{}", prose(&next_step(finding)))?;
        }
        if !self.safe.is_empty() {
            writeln!(out, "\n#### Safe changes\n")?;
        }
        for change in &self.safe {
            let remark = change.remark.map(|remark| format!(" {remark}"));
            let line = format!(
                "{}: {}{}",
                change.id,
                change.sentence,
                remark.unwrap_or_default()
            );
            writeln!(out, "- {}", prose(&line))?;
        }
        let waivers = self.waivers();
        if !waivers.is_empty() {
            // No line of an entry begins with users' text, so none ends the fence.
            writeln!(out, "\n#### Waivers\n\n{}\n\n```toml", invitation())?;
            for line in waivers.join("\n\n").lines() {
                writeln!(out, "{}", printable(line))?;
            }
            writeln!(out, "```")?;
        }
        Ok(())
    }
}

/// With control characters, and those that reorder text, as escapes.
pub fn printable(text: &str) -> String {
    let hostile = |letter: char| {
        letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars()
        .map(|letter| {
            if hostile(letter) {
                format!("\\u{:04x}", u32::from(letter))
            } else {
                letter.to_string()
            }
        })
        .collect()
}

/// A line that GitHub's runner takes for no command. It looks for `::` after leading space and for `##[` anywhere,
/// and may pass over characters that do not show.
fn inert(line: &str) -> String {
    let mut out = String::new();
    let mut last = None;
    for letter in line.chars() {
        match (last, letter) {
            (None, ':') => out.push_str("\\u003a"),
            (Some('#'), '#') => out.push_str("\\u0023"),
            _ => out.push(letter),
        }
        if letter.is_ascii_graphic() || (letter == ' ' && last.is_some()) {
            last = Some(letter);
        }
    }
    out
}

/// Markdown in which spans between backticks are code, and nothing else is markup.
fn prose(text: &str) -> String {
    let text = printable(text);
    let parts: Vec<_> = text.split('`').collect();
    let escaped = |part: &str| {
        part.chars()
            .flat_map(|letter| {
                "\\*_[]<>#|~&@!"
                    .contains(letter)
                    .then_some('\\')
                    .into_iter()
                    .chain([letter])
            })
            .collect::<String>()
    };
    let part = |(index, part): (usize, &&str)| {
        if index % 2 == 1 && index + 1 < parts.len() && !part.is_empty() {
            format!("`{part}`")
        } else {
            escaped(part)
        }
    };
    // The joiner keeps two spans apart without showing.
    parts
        .iter()
        .enumerate()
        .map(part)
        .collect::<String>()
        .replace("``", "`\u{2060}`")
}

fn word(severity: Severity) -> &'static str {
    match severity {
        Severity::Breaking => "breaking",
        Severity::Warning => "warning",
        Severity::Info => "info",
    }
}

fn subject(finding: &Finding) -> String {
    let version = finding
        .version
        .map(|version| format!(" v{version}"))
        .unwrap_or_default();
    let direction = finding.direction.map(|direction| {
        if direction == Direction::Backward {
            ", backward"
        } else {
            ", forward"
        }
    });
    format!(
        "{}{version}{}",
        finding.event,
        direction.unwrap_or_default()
    )
}

fn invitation() -> String {
    format!(
        "To break a contract on purpose, add this to {} beside the schemas, with your reason:",
        waiver::FILE
    )
}

fn elsewhere(group: &[&Finding]) -> Option<String> {
    let (first, others) = group
        .split_first()
        .filter(|(_, others)| !others.is_empty())?;
    let places: Vec<_> = others
        .iter()
        .map(|other| format!("{} at `{}`", other.id(), other.path))
        .collect();
    Some(format!(
        "The change is in `{}`, so it is also in {}.",
        first.shared.as_ref()?.name,
        places.join(", ")
    ))
}

fn consumers(group: &[&Finding]) -> Option<String> {
    let all = group.iter().flat_map(|finding| &finding.consumers);
    let all = Vec::from_iter(all.map(ToString::to_string).collect::<BTreeSet<_>>());
    (!all.is_empty()).then(|| format!("Consumers: {}", all.join(", ")))
}

fn details(group: &[&Finding]) -> Vec<String> {
    let finding = group[0];
    let example = finding
        .example
        .as_ref()
        .map(|example| format!("Example: {}", compact(example)));
    [finding.message.clone()]
        .into_iter()
        .chain(elsewhere(group))
        .chain(consumers(group))
        .chain(example)
        .chain([next_step(finding)])
        .collect()
}

fn next_step(finding: &Finding) -> String {
    finding.waived.as_ref().map_or_else(
        || format!("Fix: {}", finding.fix),
        |reason| format!("Waived: {reason}"),
    )
}

#[cfg(test)]
mod tests {
    use super::inert;

    #[test]
    fn no_line_is_a_workflow_command() {
        assert_eq!(inert("  ::error::a"), "  \\u003a:error::a");
        assert_eq!(inert("\u{a0}::error::a"), "\u{a0}\\u003a:error::a");
        assert_eq!(inert("a ###[error]"), "a #\\u0023\\u0023[error]");
        assert_eq!(inert("#\u{200b}#[error]"), "#\u{200b}\\u0023[error]");
        assert_eq!(inert("a::b # #[serde]"), "a::b # #[serde]");
    }
}
