//! What is particular to webhooks.
