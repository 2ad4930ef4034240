//! What the commands' reports share.

use std::io::{self, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Human,
    Json,
}

pub fn json(value: &impl serde::Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value)?)
}

/// Stored text, with nothing in it that a terminal would obey.
pub fn plain(text: &str) -> String {
    let escape = |character: char| {
        if character.is_control() {
            character.escape_default().collect()
        } else {
            character.to_string()
        }
    };
    text.chars().map(escape).collect()
}

/// As [`plain`], with `\xff` for a byte that is not UTF-8.
pub fn plain_bytes(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(&plain(chunk.valid()));
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}

/// Ends a list that may have been cut short.
pub fn write_rest(out: &mut impl Write, listed: usize, total: u64) -> io::Result<()> {
    match total.saturating_sub(listed as u64) {
        0 => Ok(()),
        more => writeln!(out, "  and {more} more"),
    }
}

pub fn age(seconds: f64) -> impl std::fmt::Display {
    humantime::format_duration(Duration::try_from_secs_f64(seconds.floor()).unwrap_or_default())
}

/// "1 event", "2 events".
pub fn events(count: u64) -> String {
    format!("{count} event{}", if count == 1 { "" } else { "s" })
}

/// Counts events on standard error, if that is a terminal.
pub fn progress_bar(total: Option<u64>) -> ProgressBar {
    let template = if total.is_some() {
        "{wide_bar} {human_pos}/{human_len} events, {eta} left"
    } else {
        "{spinner} {human_pos} events"
    };
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    total
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(style)
}
