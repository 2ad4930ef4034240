//! Tells apart the metrics of several relays, or projectors, in one process.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

static TAKEN: Mutex<BTreeSet<(String, u32)>> = Mutex::new(BTreeSet::new());

/// One of the things of a kind that report metrics. Dropping it frees its number.
#[doc(hidden)]
#[derive(Debug)]
pub struct Instance {
    place: Option<(String, u32)>,
    label: Option<String>,
}

impl Instance {
    /// Takes the lowest free number of its kind. The first has no label, so one that is alone has none.
    pub fn numbered(kind: String) -> Self {
        let (mut taken, mut place) = (
            TAKEN.lock().unwrap_or_else(PoisonError::into_inner),
            (kind, 1),
        );
        while !taken.insert(place.clone()) {
            place.1 += 1;
        }
        Self {
            label: (place.1 > 1).then(|| place.1.to_string()),
            place: Some(place),
        }
    }

    pub fn labelled(label: String) -> Self {
        Self {
            place: None,
            label: Some(label),
        }
    }

    /// Its label under this name, if it has one.
    pub fn label(&self, name: &'static str) -> Option<(&'static str, String)> {
        Some((name, self.label.clone()?))
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if let Some(place) = &self.place {
            TAKEN
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .remove(place);
        }
    }
}
