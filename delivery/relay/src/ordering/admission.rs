//! Keeps a relay from delivering beside one that has another destination. This module has no I/O.
//!
//! A relay claims its destination in its lease, and lease renewals run one at a time. Of two relays that start at once,
//! the second therefore sees the first. The second withdraws its claim and waits: if the first has crashed, the first's
//! lease runs out.

use std::collections::HashMap;

use crate::database::leases::{Claim, LeaseRow};
use crate::error::Error;
use crate::identity::Identity;

#[derive(Default)]
pub(crate) enum Admission {
    /// The next lease renewal claims this relay's destination.
    #[default]
    Claiming,
    Waiting {
        /// The time of the last renewal of each relay with another destination, by relay id.
        rivals: HashMap<String, String>,
        reason: String,
    },
    Admitted,
}

impl Admission {
    pub fn claim(&self, ours: &Identity) -> Claim {
        match self {
            Self::Waiting { .. } => Claim::Withdrawn,
            Self::Claiming | Self::Admitted => Claim::To(ours.clone()),
        }
    }

    /// Compares destinations with the other relays. Fails once a relay with another destination has renewed its lease.
    pub fn review<'a>(
        &mut self,
        ours: &Identity,
        others: impl Iterator<Item = &'a LeaseRow>,
    ) -> Result<(), Error> {
        let before = match self {
            Self::Admitted => return Ok(()),
            Self::Claiming => None,
            Self::Waiting { rivals, .. } => Some(&*rivals),
        };
        let (mut rivals, mut reason) = (HashMap::new(), None);
        for other in others {
            let Claim::To(theirs) = &other.claim else {
                continue;
            };
            let (relay, place) = (&other.name, &theirs.name);
            reason = Some(match ours.is_same(theirs) {
                Some(true) => continue,
                Some(false) => {
                    let seen_at = before.and_then(|rivals| rivals.get(&other.id));
                    if seen_at.is_some_and(|at| *at != other.renewed_at) {
                        return Err(refusal(relay, ours, theirs));
                    }
                    rivals.insert(other.id.clone(), other.renewed_at.clone());
                    format!(
                        "until the lease of `{relay}` has run out, since that relay delivers to {place}"
                    )
                }
                None => format!(
                    "until both brokers answer, to tell whether `{relay}` reaches the same one at {place}"
                ),
            });
        }
        *self = match (reason, before) {
            (Some(reason), _) => Self::Waiting { rivals, reason },
            (None, Some(_)) => Self::Claiming,
            (None, None) => Self::Admitted,
        };
        Ok(())
    }
}

fn refusal(relay: &str, ours: &Identity, theirs: &Identity) -> Error {
    Error::OtherDestination {
        relay: relay.to_owned(),
        theirs: theirs.name.clone(),
        ours: if ours.name == theirs.name {
            "another path or exchange there".to_owned()
        } else {
            ours.name.clone()
        },
    }
}
