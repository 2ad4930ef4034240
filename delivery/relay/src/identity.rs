//! Tells whether two relays deliver to the same place. This module has no I/O.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Where a relay delivers. It is stored as JSON beside the relay's lease, so it holds only ASCII, and no secret.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Identity {
    /// For people.
    pub name: String,
    /// A digest of all that must be equal: the kind, and the path, exchange or topic.
    route: String,
    /// Empty where the route says all.
    hosts: Vec<String>,
    /// What the broker calls itself, once it has answered.
    pub cluster: Option<String>,
}

impl Identity {
    pub fn new(name: &str, route: &[&str], hosts: &str) -> Self {
        Self {
            name: ascii(name),
            route: digest(route),
            hosts: hosts
                .split_terminator(',')
                .map(|host| ascii(&host.to_lowercase()))
                .collect(),
            cluster: None,
        }
    }

    /// Adds the template of the topics, if this is a broker.
    pub fn with_topic(mut self, template: &str) -> Self {
        if !self.hosts.is_empty() {
            self.route = digest(&[&self.route, template]);
            self.name = format!("{} as {template}", self.name);
        }
        self
    }

    /// Adds the pattern of the aggregates that go there.
    pub fn with_pattern(mut self, pattern: Option<&str>) -> Self {
        if let Some(pattern) = pattern {
            self.route = digest(&[&self.route, pattern]);
            self.name = format!("{} for {}", self.name, ascii(pattern));
        }
        self
    }

    /// The same for every relay that is given the same address.
    pub fn key(&self) -> String {
        digest(&[&self.route, &self.hosts.join(",")])
    }

    /// `None` while that depends on a broker which has not answered yet.
    fn is_same(&self, other: &Self) -> Option<bool> {
        if self.route != other.route {
            Some(false)
        } else if self.hosts.is_empty() || self.hosts.iter().any(|host| other.hosts.contains(host))
        {
            Some(true)
        } else {
            Some(self.cluster.as_ref()? == other.cluster.as_ref()?)
        }
    }
}

/// Whether each of `part` is among `whole`. `None` while that depends on a broker which has not answered yet.
pub(crate) fn includes(whole: &[Identity], part: &[Identity]) -> Option<bool> {
    // Two sinks of one type look alike, so each of `whole` stands for only one.
    let (mut unmatched, mut answer) = (Vec::from_iter(whole), Some(true));
    for one in part {
        let position = |wanted| {
            unmatched
                .iter()
                .position(|other| other.is_same(one) == wanted)
        };
        match (position(Some(true)), position(None)) {
            (Some(index), _) => drop(unmatched.remove(index)),
            (None, Some(_)) => answer = None,
            (None, None) => return Some(false),
        }
    }
    answer
}

/// For people.
pub(crate) fn names(identities: &[Identity]) -> String {
    identities
        .iter()
        .map(|one| one.name.as_str())
        .collect::<Vec<_>>()
        .join(" and ")
}

/// The database's encoding may lack a character.
pub(crate) fn ascii(text: &str) -> String {
    text.escape_default().take(1000).collect()
}

fn digest(parts: &[&str]) -> String {
    hex::encode(&Sha256::digest(parts.join("\n"))[..8])
}
