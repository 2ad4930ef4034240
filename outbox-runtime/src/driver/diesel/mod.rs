//! The driver impls for Diesel 2 and diesel-async. They name no backend, so they turn none on.

#[cfg(feature = "diesel-async")]
mod asynchronous;
#[cfg(feature = "diesel2")]
mod blocking;
mod statement;
