//! The relay as a library, into a sink that the tests control.

mod cdc;
mod delivery;
mod discarding;
mod durability;
mod hidden_rows;
mod load;
mod mysql;
mod panics;
mod parking;
mod portable;
mod postgres;
mod rig;
