//! The derive and the runtime together, on both databases.

mod databases;
mod decode;
mod derive;
mod enqueue;
mod events;
mod ordering;
mod postgres;
mod row;
