//! Which requests a consumer takes from whoever calls it.

use outbox_broker::signature::{HEADERS, Signed, Signer};
use outbox_runtime::Envelope;

use crate::error::Error;

pub(crate) fn verify(signer: Option<&Signer>, request: &Envelope<'_>) -> Result<(), Error> {
    let [_, _, signature, _] = HEADERS;
    let (id, version) = (request.id().to_string(), request.version().to_string());
    let signed = Signed {
        id: &id,
        attributes: [
            request.event_type(),
            &version,
            request.aggregate(),
            request.key(),
            request.source(),
        ],
        body: request.payload(),
    };
    match signer {
        Some(signer) => signer.verify(&signed, |name| request.header(name)),
        None if request.header(signature).is_some() => {
            Err("it is signed, and this consumer cannot check that: give the relay's secret to `Consumer::webhook_secret`")
        }
        None => Ok(()),
    }
    .map_err(|cause| Error::Signature { cause })
}
