//! Compiles and runs the Rust examples of the README and the manual.

#[cfg(doctest)]
mod pages {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/contracts.md")]
    struct Contracts;
    #[doc = include_str!("../docs/consumers.md")]
    struct Consumers;
    #[doc = include_str!("../docs/scheduling.md")]
    struct Scheduling;
    #[doc = include_str!("../docs/relay.md")]
    struct Relay;
    #[doc = include_str!("../docs/event-sourcing.md")]
    struct EventSourcing;
}
