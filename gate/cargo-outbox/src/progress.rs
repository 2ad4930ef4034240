//! A line on a terminal that says how far a long step has come.

use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

/// Gives the items, and wipes its line after the last.
pub fn show<T>(
    doing: &'static str,
    items: impl ExactSizeIterator<Item = T>,
) -> impl Iterator<Item = T> {
    struct Line(bool);
    impl Drop for Line {
        fn drop(&mut self) {
            if self.0 {
                let _ = write!(std::io::stderr(), "\r\x1b[K");
            }
        }
    }
    let (started, total, mut line) = (Instant::now(), items.len(), Line(false));
    items.enumerate().map(move |(done, item)| {
        let line = &mut line;
        if started.elapsed() > Duration::from_secs(1) && std::io::stderr().is_terminal() {
            line.0 = write!(std::io::stderr(), "\r{doing}: {done} of {total} events").is_ok();
        }
        item
    })
}
