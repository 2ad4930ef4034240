//! `index.html`: one page that needs nothing else. Its script shows what the address names, searches and copies.

mod fields;
mod samples;
mod text;

use std::fmt::{self, Write};

use self::fields::{Change, Row};
use self::text::{Prose, Text};
use super::catalogue::{Catalogue, Version};

pub fn render(catalogue: &Catalogue, mark: &str) -> String {
    let mut out = String::new();
    // Writing to a string cannot fail.
    let _ = page(catalogue, mark, &mut out);
    out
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
<h1><a href="?">Events</a></h1>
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
<main id="events" tabindex="-1">
<ol id="results" aria-label="Results"></ol>"#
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
    let id = anchor(&metadata.name);
    write!(
        out,
        r#"<article id="{id}" tabindex="-1"><h2>{}</h2>{}<dl><dt>Written today<dd>{}<dt>Topic<dd><code data-topic="{}">{}</code><dt>Consumers<dd>"#,
        Text(&metadata.name),
        Prose(doc),
        written_today(versions),
        Text(&metadata.aggregate),
        Text(&catalogue.topic(&metadata.aggregate)),
    )?;
    consumers(catalogue, versions, out)?;
    out.push_str(r#"</dl><ul class="versions" aria-label="Versions">"#);
    for number in versions.iter().rev().map(|one| one.metadata.version) {
        write!(out, r##"<li><a href="#{id}-v{number}">v{number}</a>"##)?;
    }
    writeln!(out, "</ul>")?;
    let tables: Vec<_> = versions.iter().map(fields::rows).collect();
    for (index, one) in versions.iter().enumerate().rev() {
        let number = one.metadata.version;
        write!(
            out,
            r#"<section id="{id}-v{number}" data-version="{number}"><h3>Version {number}"#
        )?;
        let tags = [
            (index + 1 == versions.len(), "newest"),
            (!one.is_written, "not written"),
            (
                one.is_written && one.metadata.decode_only,
                "written for older readers",
            ),
            (one.metadata.unstable, "unstable"),
        ];
        for (_, tag) in tags.iter().filter(|(applies, _)| *applies) {
            write!(out, r#" <span class="tag">{tag}</span>"#)?;
        }
        write!(
            out,
            r#"</h3>{}<div class="quiet">Key: <code>{}</code></div>"#,
            Prose(if one.doc == *doc { "" } else { &one.doc }),
            Text(&key(one))
        )?;
        if let Some(before) = index.checked_sub(1) {
            changes(
                (&versions[before], &tables[before]),
                (one, &tables[index]),
                out,
            )?;
        }
        table(&tables[index], out)?;
        samples::write(&one.metadata.samples, out)?;
        writeln!(out, "</section>")?;
    }
    writeln!(out, "</article>")
}

fn written_today(versions: &[Version]) -> String {
    let writable = versions
        .iter()
        .rev()
        .filter(|one| !one.metadata.decode_only);
    let words = |one: &Version| match (one.metadata.version, one.written_as) {
        (own, oldest) if own == oldest => format!("v{own}"),
        (own, oldest) => format!("v{own}, in a message that readers from v{oldest} on can read"),
    };
    match writable.map(words).collect::<Vec<_>>() {
        none if none.is_empty() => "no version".to_owned(),
        all => all.join("; "),
    }
}

fn consumers(catalogue: &Catalogue, versions: &[Version], out: &mut String) -> fmt::Result {
    let metadata = newest(versions).metadata;
    let mut consumers = catalogue.consumers.of(&metadata.name).peekable();
    if consumers.peek().is_none() {
        out.push_str(r#"<span class="quiet">none listed</span>"#);
    }
    for consumer in consumers {
        let reads = consumer.newest(&metadata.name).unwrap_or_default();
        let stalls = versions
            .iter()
            .any(|one| !one.metadata.decode_only && one.written_as > reads);
        let (class, state) = match (stalls, reads < metadata.version) {
            (true, _) => ("removed", ", and stalls"),
            (false, true) => ("behind", ", behind"),
            (false, false) => ("", ""),
        };
        write!(
            out,
            r#"<div><span data-consumer>{}</span> <span class="tag {class}">reads v{reads}{state}</span> <span class="quiet">{}</span></div>"#,
            Text(&consumer.name),
            Text(consumer.contact.as_deref().unwrap_or_default())
        )?;
    }
    Ok(())
}

fn key(version: &Version) -> String {
    match &version.metadata.key[..] {
        [] => "none, so the events have no order".to_owned(),
        parts => parts.join(" and "),
    }
}

fn table(rows: &[Row], out: &mut String) -> fmt::Result {
    if rows.is_empty() {
        return writeln!(out, "<h4>No fields</h4>");
    }
    out.push_str("<table><thead><tr><th>Field<th>Type<th>Meaning<tbody>\n");
    for row in rows {
        writeln!(
            out,
            r#"<tr style="--depth:{}" data-{}="{}" data-type="{}"><th scope="row"><code>{}</code><td>{} <small>{}</small><td>{}"#,
            row.depth.min(6),
            if row.is_variant { "variant" } else { "field" },
            Text(&row.term),
            Text(row.type_name.as_deref().unwrap_or_default()),
            Text(&row.name),
            Text(&row.of),
            Text(&row.remark),
            Prose(&row.doc)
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
        ("key", key(old), key(new)),
        ("aggregate", was.aggregate.clone(), is.aggregate.clone()),
    ] {
        if was != is {
            lines.push(("changed", what.to_owned(), format!("{was} → {is}")));
        }
    }
    write!(
        out,
        r#"<h4>Changed since v{}</h4><ul class="changes">"#,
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
