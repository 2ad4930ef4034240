//! Every driver, on every database that it has.

mod conformance;
mod manual;
mod misuse;
