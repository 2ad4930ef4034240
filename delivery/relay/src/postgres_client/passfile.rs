//! The password file, whose lines are `host:port:database:user:password`.

use std::fs;
use std::path::Path;

use super::host::Host;

pub(crate) fn find(path: &Path, host: &Host, database: &str, user: &str) -> Option<String> {
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&fs::metadata(path).ok()?) & 0o077 != 0 {
        tracing::warn!(path = %path.display(), "others have access to the password file, so it is not used: run `chmod 600` on it");
        return None;
    }
    let unreadable = |error: &std::io::Error| tracing::warn!(path = %path.display(), %error, "cannot read the password file");
    let text = path
        .exists()
        .then(|| fs::read_to_string(path))?
        .inspect_err(unreadable)
        .ok()?;
    text.lines()
        .filter(|line| !line.starts_with('#'))
        .find_map(|line| {
            let fields = fields(line);
            let [name, port, line_database, line_user, password, ..] = fields.as_slice() else {
                return None;
            };
            let fits = |field: &str, value: &str| field == "*" || field == value;
            let is_host =
                fits(name, &host.name) || (name == "localhost" && host.socket().is_some());
            (is_host
                && fits(port, &host.port.to_string())
                && fits(line_database, database)
                && fits(line_user, user))
            .then(|| password.clone())
        })
}

/// The fifth field keeps its colons, as it does in sqlx.
fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => field.push(characters.next().unwrap_or('\\')),
            ':' if fields.len() < 4 => fields.push(std::mem::take(&mut field)),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}
