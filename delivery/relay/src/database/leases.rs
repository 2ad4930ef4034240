//! The table through which relays share the partitions.

use std::time::Duration;

use async_trait::async_trait;
use uuid::Uuid;

use super::script::{Job, Runner, fill};
use crate::database::sql;
use crate::error::Error;
use crate::identity::Identity;
use crate::record::Record;

/// The length of a resting relay's lease. It holds no partition, and only keeps relays with other destinations away.
pub(crate) const AT_REST: Duration = Duration::from_secs(600);

#[async_trait]
pub(crate) trait Leases {
    /// Removes the leases that have run out, and takes those of the wanted partitions that no other relay holds.
    ///
    /// A lease with this relay's name is that of its last life, if it has missed a renewal and has had none since
    /// this relay started. It is removed too.
    async fn renew_lease(&self, request: &LeaseRequest) -> Result<LeaseTable, Error>;

    async fn give_up_lease(&self, id: Uuid) -> Result<(), Error>;

    /// Whether the table lacks the column for destinations, which came with migration 7. A relay's role on MySQL may not
    /// read the history.
    async fn lacks_destinations(&self) -> bool;
}

pub(crate) struct LeaseRequest {
    pub id: Uuid,
    pub name: String,
    pub length: Duration,
    /// How long this relay has run.
    pub uptime: Duration,
    /// A bit for each partition.
    pub wanted: u64,
    pub is_standby: bool,
    /// Why the destination is failing, if it is.
    pub trouble: Option<String>,
    pub claim: Claim,
}

/// What a relay's lease says of its destination.
#[derive(Clone)]
pub(crate) enum Claim {
    /// It delivers there, or is about to.
    To(Vec<Identity>),
    /// It waits for a relay with another destination to go, and takes no partitions.
    Withdrawn,
    /// It is from a release that records none.
    Unknown,
}

/// What a renewal finds.
pub(crate) struct LeaseTable {
    /// In the order of their ids.
    pub relays: Vec<LeaseRow>,
    /// As [`Schema::version`](super::schema::Schema::version).
    pub version: u32,
    /// Whether commits wait for another server.
    pub has_synchronous_standby: bool,
}

pub(crate) struct LeaseRow {
    pub id: String,
    pub partitions: u64,
    pub is_standby: bool,
    pub name: String,
    pub claim: Claim,
    /// It changes with each renewal.
    pub renewed_at: String,
}

impl LeaseTable {
    /// Columns 3 and 4 of each row are the table's, and the others a lease's.
    fn read(rows: &[Record]) -> Result<Self, Error> {
        let any = rows
            .first()
            .ok_or_else(|| Error::database("this relay's lease was not stored"))?;
        let relay = |row: &Record| {
            Ok(LeaseRow {
                id: row.parse(0)?,
                partitions: row.parse::<i64>(1)?.cast_unsigned(),
                is_standby: row.flag(2),
                name: row.parse(5)?,
                claim: match row.bytes(6) {
                    _ if row.is_null(6) => Claim::Unknown,
                    b"" => Claim::Withdrawn,
                    json => Claim::To(
                        serde_json::from_slice(json).unwrap_or_else(|_| vec![Identity::default()]),
                    ),
                },
                renewed_at: row.parse(7)?,
            })
        };
        Ok(Self {
            relays: rows.iter().map(relay).collect::<Result<_, Error>>()?,
            version: any.parse(3)?,
            has_synchronous_standby: any.flag(4),
        })
    }
}

#[async_trait]
impl<D: Runner> Leases for D {
    async fn renew_lease(&self, request: &LeaseRequest) -> Result<LeaseTable, Error> {
        let renew = fill!(
            D::sql(sql::RENEW_LEASE),
            id = request.id,
            name = D::text(&request.name),
            lease_ms = request.length.as_millis(),
            silence_ms = request.uptime.as_millis().max(1000),
            standby = request.is_standby,
            trouble = request
                .trouble
                .as_deref()
                .map_or_else(|| "NULL".to_owned(), D::text),
            destination = D::text(&match &request.claim {
                Claim::To(identity) => serde_json::to_string(identity).map_err(Error::database)?,
                Claim::Withdrawn | Claim::Unknown => String::new(),
            }),
            wanted = request.wanted.cast_signed(),
        );
        LeaseTable::read(
            &self
                .run(Job::Write, &[D::sql(sql::LOCK_LEASES), &renew].concat())
                .await?,
        )
    }

    async fn lacks_destinations(&self) -> bool {
        let outcome = self
            .run(
                Job::Read,
                "SELECT destination FROM outbox_relays WHERE false",
            )
            .await;
        outcome.is_err_and(|error| matches!(error.code(), Some("42703" | "42S22" | "1")))
    }

    async fn give_up_lease(&self, id: Uuid) -> Result<(), Error> {
        self.run(
            Job::Write,
            &[
                D::sql(sql::LOCK_LEASES),
                &fill!(D::sql(sql::GIVE_UP_LEASE), id),
            ]
            .concat(),
        )
        .await
        .map(drop)
    }
}
