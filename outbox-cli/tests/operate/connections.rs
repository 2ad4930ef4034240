//! How PostgreSQL's connection strings are read, in both modes.
