//! The configuration file, and secrets from files. Both become the flags' defaults, so that a flag wins over the
//! environment, and the environment over the file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::{Arg, Command};
use toml::{Table, Value};

use crate::failure::Failure;

/// The settings that may be read from a file of their own, with the variable that names it.
const SECRETS: [(&str, &str); 2] = [
    ("database_url", "DATABASE_URL_FILE"),
    ("to", "OUTBOX_TO_FILE"),
];

type Options = BTreeMap<String, String>;

/// The destinations that the file gives.
pub struct Configured {
    pub to: Option<String>,
    pub options: Options,
    pub routes: Vec<Route>,
    /// What `--to` is where the command line lacks it.
    default_to: Option<String>,
}

/// A `[[route]]` table.
pub struct Route {
    /// A pattern. Without one, it is like `--to`.
    pub aggregate: Option<String>,
    pub to: String,
    pub options: Options,
}

impl Configured {
    pub fn is_default(&self, to: &str) -> bool {
        self.default_to.as_deref() == Some(to)
    }
}

pub fn apply(mut command: Command) -> Result<(Command, Configured), Failure> {
    let lenient = command
        .clone()
        .mut_args(unless_empty)
        .ignore_errors(true)
        .try_get_matches();
    let path = lenient
        .ok()
        .and_then(|matches| matches.get_one::<PathBuf>("config").cloned());
    let mut file = File {
        path: path.as_deref().unwrap_or(Path::new("")),
        defaults: Options::new(),
        options: Options::new(),
        routes: Vec::new(),
    };
    if path.is_some() {
        file.read(&command)?;
    }
    let to = file.defaults.get("to").cloned();
    for (name, variable) in SECRETS {
        if let Some(path) = std::env::var_os(variable).filter(|path| !path.is_empty()) {
            file.defaults
                .insert(name.to_owned(), secret(Path::new(&path))?);
        }
    }
    let with_default = |argument: Arg| match file.defaults.get(argument.get_id().as_str()) {
        Some(value) if argument.get_env().is_some() => {
            argument.default_value(value).hide_default_value(true)
        }
        _ => argument,
    };
    let prepare = |argument| unless_empty(with_default(argument));
    command = command
        .mut_args(prepare)
        .mut_subcommands(|command| command.mut_args(prepare));
    Ok((
        command,
        Configured {
            to,
            options: file.options,
            routes: file.routes,
            default_to: std::env::var("OUTBOX_TO")
                .ok()
                .filter(|to| !to.is_empty())
                .or_else(|| file.defaults.remove("to")),
        },
    ))
}

/// A template sets a variable that it has no value for to the empty string, so that counts as unset.
fn unless_empty(argument: Arg) -> Arg {
    match argument.get_env().and_then(std::env::var_os) {
        Some(value) if value.is_empty() => argument.env(None),
        _ => argument,
    }
}

struct File<'p> {
    path: &'p Path,
    defaults: Options,
    options: Options,
    routes: Vec<Route>,
}

impl File<'_> {
    fn read(&mut self, command: &Command) -> Result<(), Failure> {
        let text = std::fs::read_to_string(self.path)
            .map_err(|error| self.wrong(format!("cannot be read: {error}")))?;
        let table: Table = text.parse().map_err(|error: toml::de::Error| {
            // Its own message quotes the line, which may hold a password.
            let line = error
                .span()
                .and_then(|span| text.get(..span.start))
                .map_or(0, |before| before.matches('\n').count())
                + 1;
            self.wrong(format!("is not TOML at line {line}: {}", error.message()))
        })?;
        // What the environment can set, the file can.
        let arguments = command
            .get_arguments()
            .chain(command.get_subcommands().flat_map(Command::get_arguments));
        let settings = arguments
            .filter(|argument| argument.get_env().is_some() && argument.get_id() != "config");
        let mut known: Vec<_> = settings
            .map(|argument| argument.get_id().to_string())
            .collect();
        known.extend(
            SECRETS
                .iter()
                .map(|(name, _)| format!("{name}_file"))
                .chain(["options", "option_files", "route"].map(Into::into)),
        );
        self.read_table(&table, &known)
    }

    fn read_table(&mut self, table: &Table, known: &[String]) -> Result<(), Failure> {
        for (key, value) in table {
            if !known.contains(key) {
                let nearest = known
                    .iter()
                    .min_by_key(|known| strsim::damerau_levenshtein(known, key));
                return Err(self.wrong(format!(
                    "has the unknown key `{key}`: did you mean `{}`?",
                    nearest.unwrap_or(key)
                )));
            }
            match key.strip_suffix("_file") {
                Some(name) if table.contains_key(name) => {
                    return Err(self.wrong(format!("has both `{name}` and `{key}`: remove one")));
                }
                Some(name) => drop(
                    self.defaults
                        .insert(name.to_owned(), self.secret(key, value)?),
                ),
                None if key == "route" => self.read_routes(value)?,
                None if key.starts_with("option") => self.read_options(key, "", value)?,
                None => drop(self.defaults.insert(key.clone(), self.scalar(key, value)?)),
            }
        }
        Ok(())
    }

    fn read_routes(&mut self, value: &Value) -> Result<(), Failure> {
        let tables: Option<Vec<_>> = value
            .as_array()
            .and_then(|all| all.iter().map(Value::as_table).collect());
        for table in tables.ok_or_else(|| {
            self.wrong("has a value for `route`: write a table `[[route]]` for each")
        })? {
            let mut route = File {
                path: self.path,
                defaults: Options::new(),
                options: Options::new(),
                routes: Vec::new(),
            };
            route.read_table(
                table,
                &["aggregate", "to", "to_file", "options", "option_files"].map(Into::into),
            )?;
            let to = route
                .defaults
                .remove("to")
                .ok_or_else(|| self.wrong("has a `[[route]]` without `to` or `to_file`"))?;
            self.routes.push(Route {
                aggregate: route.defaults.remove("aggregate"),
                to,
                options: route.options,
            });
        }
        Ok(())
    }

    /// A name such as `sasl.mechanism` is a nested table unless it is quoted.
    fn read_options(&mut self, section: &str, name: &str, value: &Value) -> Result<(), Failure> {
        match value {
            Value::Table(table) => {
                let dot = if name.is_empty() { "" } else { "." };
                table.iter().try_for_each(|(part, value)| {
                    self.read_options(section, &format!("{name}{dot}{part}"), value)
                })
            }
            _ if name.is_empty() => Err(self.wrong(format!(
                "has a value for `{section}`: make it a table, `[{section}]`"
            ))),
            _ => {
                let text = if section == "options" {
                    self.scalar(name, value)
                } else {
                    self.secret(name, value)
                };
                self.options.insert(name.to_owned(), text?);
                Ok(())
            }
        }
    }

    fn scalar(&self, key: &str, value: &Value) -> Result<String, Failure> {
        match value {
            Value::String(text) => Ok(text.clone()),
            Value::Integer(number) => Ok(number.to_string()),
            Value::Boolean(flag) => Ok(flag.to_string()),
            _ => Err(self.wrong(format!(
                "has a value of the kind {} for `{key}`: give it a string or a whole number",
                value.type_str()
            ))),
        }
    }

    /// A relative path starts at the configuration file's folder.
    fn secret(&self, key: &str, value: &Value) -> Result<String, Failure> {
        secret(
            &self
                .path
                .parent()
                .unwrap_or(self.path)
                .join(self.scalar(key, value)?),
        )
    }

    fn wrong(&self, problem: impl std::fmt::Display) -> Failure {
        Failure::Usage(format!(
            "the configuration file {} {problem}",
            self.path.display()
        ))
    }
}

fn secret(path: &Path) -> Result<String, Failure> {
    let text = std::fs::read_to_string(path);
    let text = text.map_err(|error| {
        Failure::Usage(format!(
            "cannot read the secret in {}: {error}",
            path.display()
        ))
    })?;
    Ok(text
        .trim_start_matches('\u{feff}')
        .trim_end_matches(['\r', '\n'])
        .to_owned())
}
