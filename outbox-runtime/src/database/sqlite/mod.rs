//! SQLite.

mod enqueue;
pub(crate) mod migrations;

use super::inbox::Claims;
use super::scheduled::Scheduled;
use super::testing::Enqueued;

pub(crate) struct Sqlite;

impl Claims for Sqlite {}
impl Enqueued for Sqlite {}
impl Scheduled for Sqlite {}
