//! Users' text in a page.

use std::fmt::{self, Display, Write};

use crate::report::printable;

/// Users' text, for an element or a quoted attribute.
pub struct Text<'a>(pub &'a str);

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
pub struct Prose<'a>(pub &'a str);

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
