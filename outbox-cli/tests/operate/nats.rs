//! What is particular to NATS.
