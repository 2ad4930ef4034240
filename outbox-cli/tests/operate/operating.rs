//! Large events, stuck events and other things that operators meet.
