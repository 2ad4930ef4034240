//! What the commands' reports share.

use std::io::{self, Write};
use std::time::Duration;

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
        if character.is_control() { character.escape_default().collect() } else { character.to_string() }
    };
    text.chars().map(escape).collect()
}

pub fn age(seconds: f64) -> impl std::fmt::Display {
    humantime::format_duration(Duration::try_from_secs_f64(seconds.floor()).unwrap_or_default())
}

/// "1 event", "2 events".
pub fn events(count: u64) -> String {
    format!("{count} event{}", if count == 1 { "" } else { "s" })
}
