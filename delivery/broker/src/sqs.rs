//! Finds a queue.

use aws_sdk_sqs::Client;
use aws_sdk_sqs::operation::get_queue_url::GetQueueUrlError;

use crate::aws::{Resource, describe};
use crate::error::ConnectError;

pub struct Queue {
    pub client: Client,
    pub url: String,
}

impl Queue {
    /// `name` is the resource's, with its aggregate filled in.
    pub async fn find(resource: &Resource, name: &str) -> Result<Self, ConnectError> {
        let client = Client::new(&resource.settings.load().await?);
        let request = client
            .get_queue_url()
            .queue_name(name)
            .set_queue_owner_aws_account_id(resource.account.clone());
        match request.send().await {
            Ok(found) => Ok(Self {
                url: found.queue_url.unwrap_or_default(),
                client,
            }),
            Err(error)
                if error
                    .as_service_error()
                    .is_some_and(GetQueueUrlError::is_queue_does_not_exist) =>
            {
                Err(ConnectError::new(format_args!(
                    "the queue {name} does not exist: create it, or check the region and `account`"
                )))
            }
            Err(error) => Err(ConnectError::new(describe(&error))),
        }
    }
}
