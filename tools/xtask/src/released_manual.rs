//! Has the doctests also compile and run the examples of the released manual, against today's crates.

use std::fs;
use std::process::Command;

use outbox_testbed::root;

const RELEASED: &str = "45e97ca";
const PAGES: [&str; 6] = [
    "README.md",
    "docs/contracts.md",
    "docs/consumers.md",
    "docs/scheduling.md",
    "docs/relay.md",
    "docs/event-sourcing.md",
];
/// An example that has one of these texts is left out. CHANGELOG.md must give the upgrade step for each.
const CHANGED: [&str; 0] = [];

pub fn include_in(test: &mut Command) -> Result<(), String> {
    let mut manual = String::new();
    for page in PAGES {
        let text = outbox_testbed::run(
            Command::new("git")
                .args(["show", &format!("{RELEASED}:{page}")])
                .current_dir(root()),
        );
        for block in text.split("\n```").skip(1).step_by(2) {
            if block.starts_with("rust") && !CHANGED.iter().any(|changed| block.contains(changed)) {
                manual.extend(["From ", page, ":\n```", block, "\n```\n"]);
            }
        }
    }
    let file = root().join("target/released-manual.md");
    fs::write(&file, manual)
        .map_err(|error| format!("cannot write {}: {error}", file.display()))?;
    test.env("RUSTDOCFLAGS", "--cfg released_manual");
    Ok(())
}
