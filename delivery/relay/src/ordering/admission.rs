//! Keeps a relay from delivering beside one that has another destination. This module has no I/O.
//!
//! A relay claims its destination in its lease, and lease renewals run one at a time. Of two relays that start at once,
//! the second therefore sees the first. The second withdraws its claim and waits: if the first has crashed, the first's
//! lease runs out.
//!
//! A relay that only adds routes is the exception: the others make way for it. They do so for good, since what they
//! delivered while it was down would never reach the new destination.

use std::collections::HashMap;

use crate::database::leases::{Claim, LeaseRow};
use crate::error::Error;
use crate::identity::{Identity, includes, names};

#[derive(Default)]
pub(crate) enum Admission {
    /// The next lease renewal claims this relay's destinations.
    #[default]
    Claiming,
    Waiting {
        /// The time of the last renewal of each relay with another destination, by relay id.
        rivals: HashMap<String, String>,
        reason: String,
    },
    /// It keeps its claim until the relays with fewer routes have seen it.
    TakingOver {
        reason: String,
    },
    Admitted,
    Superseded {
        reason: String,
    },
}

impl Admission {
    pub fn claim(&self, ours: &[Identity]) -> Claim {
        match self {
            Self::Waiting { .. } | Self::Superseded { .. } => Claim::Withdrawn,
            Self::Claiming | Self::TakingOver { .. } | Self::Admitted => Claim::To(ours.to_vec()),
        }
    }

    /// What the relay waits for before it publishes anything.
    pub fn obstacle(&self) -> Option<&str> {
        match self {
            Self::Waiting { reason, .. }
            | Self::TakingOver { reason }
            | Self::Superseded { reason } => Some(reason),
            Self::Claiming | Self::Admitted => None,
        }
    }

    /// Compares destinations with the other relays. Fails once a relay with another destination has renewed its lease.
    pub fn review<'a>(
        &mut self,
        ours: &[Identity],
        mut others: impl Iterator<Item = &'a LeaseRow>,
    ) -> Result<(), Error> {
        let before = match self {
            Self::Superseded { .. } => return Ok(()),
            Self::Admitted => {
                let adds_routes = |other: &&LeaseRow| matches!(&other.claim, Claim::To(theirs) if theirs.len() > ours.len() && includes(theirs, ours) == Some(true));
                if let Some(other) = others.find(adds_routes) {
                    let reason = format!(
                        "to be restarted with the routes that `{}` has added",
                        other.name
                    );
                    *self = Self::Superseded { reason };
                }
                return Ok(());
            }
            Self::Claiming | Self::TakingOver { .. } => None,
            Self::Waiting { rivals, .. } => Some(&*rivals),
        };
        let (mut rivals, mut reason, mut predecessor) = (HashMap::new(), None, None);
        for other in others {
            let relay = &other.name;
            let theirs = match &other.claim {
                Claim::To(theirs) => theirs,
                Claim::Unknown if ours.len() > 1 => {
                    reason = Some(format!(
                        "until `{relay}` has stopped, since its release knows only one destination"
                    ));
                    continue;
                }
                Claim::Unknown | Claim::Withdrawn => continue,
            };
            let place = names(theirs);
            match includes(ours, theirs) {
                Some(true) if ours.len() == theirs.len() => {}
                Some(true) => {
                    predecessor = Some(format!(
                        "until `{relay}`, which has fewer routes, has made way"
                    ))
                }
                Some(false) => {
                    let seen_at = before.and_then(|rivals| rivals.get(&other.id));
                    if seen_at.is_some_and(|at| *at != other.renewed_at) {
                        return Err(refusal(relay, names(ours), place));
                    }
                    rivals.insert(other.id.clone(), other.renewed_at.clone());
                    reason = Some(format!(
                        "until the lease of `{relay}` has run out, since that relay delivers to {place}"
                    ));
                }
                None => {
                    reason = Some(format!(
                        "until both brokers answer, to tell whether `{relay}` reaches the same one at {place}"
                    ))
                }
            }
        }
        *self = match (reason, before, predecessor) {
            (Some(reason), ..) => Self::Waiting { rivals, reason },
            (None, Some(_), _) => Self::Claiming,
            (None, None, Some(reason)) => Self::TakingOver { reason },
            (None, None, None) => Self::Admitted,
        };
        Ok(())
    }
}

fn refusal(relay: &str, ours: String, theirs: String) -> Error {
    Error::OtherDestination {
        relay: relay.to_owned(),
        ours: if ours == theirs {
            "another path or exchange there".to_owned()
        } else {
            ours
        },
        theirs,
    }
}
