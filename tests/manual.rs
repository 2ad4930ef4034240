//! Compiles and runs the Rust examples of the README and the manual.

#![allow(unexpected_cfgs, reason = "`cargo xtask test` sets `released_manual`")]

#[cfg(all(doctest, released_manual))]
#[doc = include_str!("../target/released-manual.md")]
struct ReleasedManual;

#[cfg(doctest)]
mod pages {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/contracts.md")]
    struct Contracts;
    #[doc = include_str!("../docs/evolving.md")]
    struct Evolving;
    #[doc = include_str!("../docs/consumers.md")]
    struct Consumers;
    #[doc = include_str!("../docs/repositories.md")]
    struct Repositories;
    #[doc = include_str!("../docs/scheduling.md")]
    struct Scheduling;
    #[doc = include_str!("../docs/relay.md")]
    struct Relay;
    #[doc = include_str!("../docs/event-sourcing.md")]
    struct EventSourcing;
}
