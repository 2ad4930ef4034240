//! `index.html`: one page that needs nothing else. Its script only searches.

mod fields;

use std::fmt::{self, Display, Write};

use outbox_contract::json::pretty;

use self::fields::{Change, Row};
use super::catalogue::{Catalogue, Version};
use crate::report::printable;

pub fn render(catalogue: &Catalogue, mark: &str) -> String {
    let mut out = String::new();
    // Writing to a string cannot fail.
    let _ = page(catalogue, mark, &mut out);
    out
}

/// Users' text, for an element or a quoted attribute.
struct Text<'a>(&'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = self.0.lines().map(printable).collect::<Vec<_>>().join("\n");
        lines.chars().try_for_each(|letter| match letter {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(letter)),
            _ => f.write_char(letter),
        })
    }
}

/// A doc comment, whose spans between backticks are code.
struct Prose<'a>(&'a str);

impl Display for Prose<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for paragraph in self.0.split("\n\n").filter(|text| !text.is_empty()) {
            let mut rest = paragraph;
            f.write_str("<p>")?;
            while let Some((before, after)) = rest.split_once('`')
                && let Some((code, after)) =
                    after.split_once('`').filter(|(code, _)| !code.is_empty())
            {
                write!(f, "{}<code>{}</code>", Text(before), Text(code))?;
                rest = after;
            }
            write!(f, "{}</p>", Text(rest))?;
        }
        Ok(())
    }
}

fn page(catalogue: &Catalogue, mark: &str, out: &mut String) -> fmt::Result {
    let mut events: Vec<_> = catalogue.events().collect();
    events.sort_by_key(|versions| &newest(versions).metadata.aggregate);
    writeln!(
        out,
        r##"<!doctype html>
<!-- {mark} -->
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:">
<title>Events</title>
<link rel="icon" href="data:,">
<style>
{}</style>
<a class="skip" href="#events">Skip to the events</a>
<header>
<h1>Events</h1>
<input id="search" type="search" aria-label="Search" aria-keyshortcuts="/" placeholder="Name, field, consumer" autocomplete="off">
<span id="count" role="status"></span>
</header>
<nav aria-label="Events">"##,
        include_str!("page.css")
    )?;
    let aggregate = |versions: &[Version<'_>]| newest(versions).metadata.aggregate.clone();
    for group in events.chunk_by(|one, next| aggregate(one) == aggregate(next)) {
        write!(out, "<section><h2>{}</h2><ul>", Text(&aggregate(group[0])))?;
        for versions in group {
            let (name, version) = (
                &versions[0].metadata.name,
                newest(versions).metadata.version,
            );
            write!(
                out,
                r##"<li><a href="#{}">{} <small>v{version}</small></a>"##,
                anchor(name),
                Text(name)
            )?;
        }
        writeln!(out, "</ul></section>")?;
    }
    writeln!(
        out,
        r#"</nav>
<main id="events" tabindex="-1">"#
    )?;
    events
        .iter()
        .try_for_each(|versions| event(catalogue, versions, out))?;
    writeln!(
        out,
        "<p id=\"nothing\" hidden>No event matches.</p>\n</main>\n<script type=\"module\">\n{}</script>\n</html>",
        include_str!("page.js")
    )
}

fn event(catalogue: &Catalogue, versions: &[Version], out: &mut String) -> fmt::Result {
    let Version { metadata, doc, .. } = newest(versions);
    let key = metadata
        .key
        .iter()
        .map(|part| format!("<code>{}</code>", Text(part)));
    write!(
        out,
        r#"<article id="{}" tabindex="-1"><h2>{}</h2>{}<dl><dt>Topic<dd><code>{}</code><dt>Key<dd>{}<dt>Consumers<dd>"#,
        anchor(&metadata.name),
        Text(&metadata.name),
        Prose(doc),
        Text(&catalogue.topic(&metadata.aggregate)),
        key.collect::<Vec<_>>().join(" and "),
    )?;
    let mut consumers = catalogue.consumers.of(&metadata.name).peekable();
    if consumers.peek().is_none() {
        out.push_str(r#"<span class="quiet">none listed</span>"#);
    }
    for consumer in consumers {
        let reads = consumer.newest(&metadata.name).unwrap_or_default();
        let class = if reads < metadata.version {
            "tag behind"
        } else {
            "tag"
        };
        write!(
            out,
            r#"<div>{} <span class="{class}">reads v{reads}</span> <span class="quiet">{}</span></div>"#,
            Text(&consumer.name),
            Text(consumer.contact.as_deref().unwrap_or_default())
        )?;
    }
    writeln!(out, "</dl>")?;
    let tables: Vec<_> = versions.iter().map(fields::rows).collect();
    for (index, one) in versions.iter().enumerate().rev() {
        let is_newest = index + 1 == versions.len();
        write!(
            out,
            "<details{}><summary>v{}",
            if is_newest { " open" } else { "" },
            one.metadata.version
        )?;
        let tags = [
            (is_newest, "newest"),
            (one.metadata.decode_only, "no longer written"),
            (one.metadata.unstable, "unstable"),
        ];
        for (_, tag) in tags.iter().filter(|(applies, _)| *applies) {
            write!(out, r#" <span class="tag">{tag}</span>"#)?;
        }
        write!(
            out,
            "</summary>{}",
            Prose(if one.doc == *doc { "" } else { &one.doc })
        )?;
        table(&tables[index], out)?;
        if let Some(before) = index.checked_sub(1) {
            changes(
                (&versions[before], &tables[before]),
                (one, &tables[index]),
                out,
            )?;
        }
        samples(one, out)?;
        writeln!(out, "</details>")?;
    }
    writeln!(out, "</article>")
}

fn table(rows: &[Row], out: &mut String) -> fmt::Result {
    out.push_str("<table><thead><tr><th>Field<th>Type<th>Meaning<tbody>\n");
    for Row {
        name,
        depth,
        of,
        remark,
        doc,
        ..
    } in rows
    {
        writeln!(
            out,
            r#"<tr style="--depth:{}"><th scope="row"><code>{}</code><td>{} <small>{}</small><td>{}"#,
            depth.min(&6),
            Text(name),
            Text(of),
            Text(remark),
            Prose(doc)
        )?;
    }
    writeln!(out, "</table>")
}

fn changes(
    (old, old_rows): (&Version, &[Row]),
    (new, new_rows): (&Version, &[Row]),
    out: &mut String,
) -> fmt::Result {
    let words = |row: &Row| {
        [&*row.of, &row.remark]
            .join(", ")
            .trim_end_matches(", ")
            .to_owned()
    };
    let mut lines: Vec<_> = (fields::changes(old_rows, new_rows).into_iter())
        .map(|change| match change {
            Change::Added(row) => ("added", row.path.clone(), words(row)),
            Change::Removed(row) => ("removed", row.path.clone(), words(row)),
            Change::Changed(was, is) => (
                "changed",
                is.path.clone(),
                format!("{} → {}", words(was), words(is)),
            ),
        })
        .collect();
    let (was, is) = (old.metadata, new.metadata);
    for (what, was, is) in [
        ("key", was.key.join(" and "), is.key.join(" and ")),
        ("aggregate", was.aggregate.clone(), is.aggregate.clone()),
    ] {
        if was != is {
            lines.push(("changed", what.to_owned(), format!("{was} → {is}")));
        }
    }
    write!(
        out,
        r#"<h3>Since v{}</h3><ul class="changes">"#,
        was.version
    )?;
    if lines.is_empty() {
        out.push_str("<li>The fields are the same.");
    }
    for (kind, path, words) in lines {
        write!(
            out,
            r#"<li><span class="tag {kind}">{kind}</span> <code>{}</code> {}"#,
            Text(&path),
            Text(&words)
        )?;
    }
    writeln!(out, "</ul>")
}

fn samples(Version { metadata, .. }: &Version, out: &mut String) -> fmt::Result {
    let count = metadata.samples.len();
    write!(
        out,
        r#"<details class="samples"><summary>Samples <small>{count}</small></summary>"#
    )?;
    for sample in &metadata.samples {
        write!(out, "<pre>{}</pre>", Text(&pretty(sample, &|_| false)))?;
    }
    writeln!(out, "</details>")
}

fn newest<'v, 'a>(versions: &'v [Version<'a>]) -> &'v Version<'a> {
    &versions[versions.len() - 1]
}

/// An id that no other event and no part of the page has.
fn anchor(name: &str) -> String {
    name.chars().fold("event-".to_owned(), |mut id, letter| {
        if letter.is_ascii_alphanumeric() || letter == '.' {
            id.push(letter);
        } else {
            let _ = write!(id, "-{:x}-", u32::from(letter));
        }
        id
    })
}
