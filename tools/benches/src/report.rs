//! Puts the figures into the manual, as a table and a chart. A figure that was not measured keeps its row.

use std::fmt::Write;
use std::fs;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const MARK: &str = "<!-- figures -->\n";

pub struct Figure {
    what: String,
    measured: String,
    /// The target in words, and whether it is met.
    target: Option<(String, bool)>,
}

impl Figure {
    /// Two rates, in things a second.
    pub fn ratio(what: &str, ours: f64, theirs: f64, at_least: f64) -> Self {
        let (ratio, measured) = (
            ours / theirs,
            format!(
                "{:.2}× ({}/s against {}/s)",
                ours / theirs,
                round(ours),
                round(theirs)
            ),
        );
        Self {
            what: what.into(),
            measured,
            target: Some((format!("≥ {at_least:.2}×"), ratio >= at_least)),
        }
    }

    /// As [`ratio`](Self::ratio), with no target.
    pub fn comparison(what: &str, ours: f64, theirs: f64) -> Self {
        Self {
            target: None,
            ..Self::ratio(what, ours, theirs, 0.0)
        }
    }

    pub fn at_most(what: &str, value: f64, unit: &str, limit: f64) -> Self {
        let target = Some((format!("≤ {limit}{unit}"), value <= limit));
        Self {
            what: what.into(),
            measured: format!("{value:.2}{unit}"),
            target,
        }
    }

    pub fn rate(what: &str, rate: f64) -> Self {
        Self::text(what, format!("{}/s", round(rate)))
    }

    pub fn text(what: &str, measured: String) -> Self {
        Self {
            what: what.into(),
            measured,
            target: None,
        }
    }
}

/// Three digits, with commas.
pub fn round(rate: f64) -> String {
    let step = 10_f64.powi((rate.log10() as i32 - 2).max(0));
    let mut digits = format!("{:.0}", (rate / step).round() * step);
    (1..digits.len())
        .rev()
        .skip(2)
        .step_by(3)
        .for_each(|at| digits.insert(at, ','));
    digits
}

/// Each figure takes the place of the row with its name, or goes to the end of the last table.
pub fn record(figures: &[Figure]) {
    let path = format!("{ROOT}/../../docs/performance.md");
    let mut page = fs::read_to_string(&path).unwrap();
    for figure in figures {
        print!("{}", row(figure));
        let place = match page.find(&format!("| {} |", figure.what)) {
            Some(start) => start..start + page[start..].find('\n').unwrap() + 1,
            None => page.rfind(MARK).map(|end| end..end).unwrap(),
        };
        page.replace_range(place, &row(figure));
    }
    let leading = page.split(MARK).nth(1).unwrap();
    fs::write(format!("{ROOT}/../../docs/performance.svg"), chart(leading)).unwrap();
    fs::write(path, page).unwrap();
}

fn row(figure: &Figure) -> String {
    let target = figure
        .target
        .as_ref()
        .map_or(String::new(), |(words, met)| {
            format!("{words}{}", if *met { "" } else { ", **missed**" })
        });
    format!("| {} | {} | {target} |\n", figure.what, figure.measured)
}

/// Bars on a logarithmic scale, which start where the two sides are equal.
fn chart(table: &str) -> String {
    let bar = |row| {
        let (what, measured) = str::strip_prefix(row, "| ")?.split_once(" | ")?;
        Some((what, measured.split_once('×')?.0.parse::<f64>().ok()?))
    };
    let bars: Vec<_> = table.lines().filter_map(bar).collect();
    let (height, equal) = (bars.len() * 22 + 40, 600.0);
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 900 {height}" font-family="sans-serif" font-size="13">
<rect width="900" height="{height}" fill="white"/><text x="{equal}" y="18" text-anchor="middle">slower ← equal → faster</text>
"#
    );
    for (index, (what, ratio)) in bars.into_iter().enumerate() {
        let (top, length) = (30 + index * 22, ratio.log2() * 60.0);
        let (left, colour, text) = (
            equal + length.min(0.0),
            if ratio >= 1.0 { "#2a7f62" } else { "#c9762b" },
            top + 13,
        );
        let _ = writeln!(
            svg,
            r#"<text x="8" y="{text}">{}</text><rect x="{left:.0}" y="{top}" width="{:.0}" height="16" fill="{colour}"/><text x="{:.0}" y="{text}">{ratio:.2}×</text>"#,
            what.replace('`', ""),
            length.abs().max(1.0),
            equal + length.max(0.0) + 6.0
        );
    }
    svg + "</svg>\n"
}
