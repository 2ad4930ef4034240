//! The findings, for a terminal, a program, GitHub Actions or a pull request. Users' text stays text in each.

use std::fmt::{self, Write};

use outbox_contract::compatibility::Direction;
use outbox_contract::json::{compact, pretty};
use serde_json::json;

use crate::gate::{Finding, Severity, waiver};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// For a terminal
    Human,
    /// For a program
    Json,
    /// Annotations for GitHub Actions
    Github,
    /// For a pull request
    Markdown,
}

pub struct Report {
    pub findings: Vec<Finding>,
    /// What was compared with what, as a sentence.
    pub scope: String,
    /// The workspace's path within the repository.
    pub prefix: String,
}

impl Report {
    pub fn passes(&self) -> bool {
        self.count(Severity::Breaking) == 0
    }

    pub fn render(&mut self, format: Format) -> String {
        self.findings
            .sort_by_key(|finding| (finding.severity, finding.id()));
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

    fn count(&self, severity: Severity) -> usize {
        self.findings
            .iter()
            .filter(|finding| finding.severity == severity)
            .count()
    }

    fn verdict(&self) -> String {
        let counted = |severity, word| match self.count(severity) {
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
        for finding in &self.findings {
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
            for line in details(finding) {
                writeln!(out, "  {}", printable(&line))?;
            }
            writeln!(out)?;
        }
        if let Some(first) = self
            .findings
            .iter()
            .find(|finding| finding.severity == Severity::Breaking && finding.rule != "stale")
        {
            writeln!(
                out,
                "To break a contract on purpose, add this to {} beside the schemas, with your reason:\n",
                waiver::FILE
            )?;
            waiver::template(first)
                .lines()
                .try_for_each(|line| writeln!(out, "  {}", printable(line)))?;
            writeln!(out)?;
        }
        writeln!(out, "{}", printable(&self.verdict()))
    }

    fn json(&self) -> String {
        let findings = self.findings.iter().map(|finding| {
            let mut object = json!(finding);
            object["file"] = json!(finding.location.as_ref().map(|location| &location.file));
            object["line"] = json!(finding.location.as_ref().map(|location| location.line));
            object
        });
        let report = json!({"passed": self.passes(), "summary": self.verdict(), "findings": findings.collect::<Vec<_>>()});
        pretty(&report, &|at| at == "/findings/*/example")
    }

    fn github(&self, out: &mut String) -> fmt::Result {
        let data = |text: &str| printable(text).replace('%', "%25");
        let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
        for finding in &self.findings {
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
            let lines: Vec<_> = details(finding).iter().map(|line| data(line)).collect();
            writeln!(
                out,
                "::{level} {}title={title}::{}",
                place.unwrap_or_default(),
                lines.join("%0A")
            )?;
        }
        writeln!(out, "{}", printable(&self.verdict()))
    }

    fn markdown(&self, out: &mut String) -> fmt::Result {
        writeln!(out, "### Event contracts\n\n{}", prose(&self.verdict()))?;
        for finding in &self.findings {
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
            if let Some(example) = &finding.example {
                // JSON on one line cannot begin with a fence.
                writeln!(out, "```json\n{}\n```\n", printable(&compact(example)))?;
            }
            writeln!(out, "{}", prose(&next_step(finding)))?;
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

fn details(finding: &Finding) -> Vec<String> {
    let example = finding
        .example
        .as_ref()
        .map(|example| format!("Example: {}", compact(example)));
    [finding.message.clone()]
        .into_iter()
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
