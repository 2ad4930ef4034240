//! An event's headers, and the scope that gives them to every event which is written inside it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::enqueue_error::EnqueueError;

const MAX_HEADER_NAME_BYTES: usize = 128;
/// The most that the names and values of one event's headers take together.
pub const MAX_HEADERS_BYTES: usize = 16 * 1024;

thread_local! {
    static CURRENT: RefCell<Headers> = const { RefCell::new(Headers::new()) };
}

/// Headers for all the events of a request. `Debug` leaves out the values.
///
/// ```
/// # use outbox_runtime::{Headers, OutboxEvent};
/// # #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, OutboxEvent)]
/// # struct Paid { #[outbox(key)] id: u32 }
/// let row = Headers::new().with("tenant", "acme")?.scope_blocking(|| Paid { id: 7 }.to_row())?;
/// assert!(row.headers().eq([("tenant", "acme")]));
/// # Ok::<(), outbox_runtime::EnqueueError>(())
/// ```
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Headers(BTreeMap<String, String>);

/// The future of [`Headers::scope`].
#[must_use = "futures do nothing unless they are awaited"]
pub struct Scoped<F> {
    headers: Headers,
    /// The headers of the scope around this one are still to be added.
    inherits: bool,
    work: Pin<Box<F>>,
}

impl Headers {
    /// No headers.
    pub const fn new() -> Self {
        Self(BTreeMap::new())
    }

    /// Those of the scope that the caller is in. A task that is spawned is in no scope, so give it these.
    pub fn current() -> Self {
        // A destructor of another thread-local may run after this one's.
        CURRENT
            .try_with(|current| current.borrow().clone())
            .unwrap_or_default()
    }

    /// Adds a header, within the limits of [`Row::with_header`](crate::Row::with_header).
    pub fn with(
        mut self,
        name: impl Into<String>,
        value: impl Into<String>,
    ) -> Result<Self, EnqueueError> {
        self.insert("a scope", name.into(), value.into())?;
        Ok(self)
    }

    /// Gives these headers to every event that `work` enqueues, schedules or appends, on any runtime.
    ///
    /// An inner scope adds to the one around it. Where names are the same the inner one wins, and a row's own header
    /// wins over both.
    pub fn scope<F: IntoFuture>(self, work: F) -> Scoped<F::IntoFuture> {
        Scoped {
            headers: self,
            inherits: true,
            work: Box::pin(work.into_future()),
        }
    }

    /// As [`scope`](Self::scope), for code that is not asynchronous.
    pub fn scope_blocking<T>(mut self, work: impl FnOnce() -> T) -> T {
        self.inherit();
        self.lend(work)
    }

    /// The value of a header, whose name may have any case.
    pub fn get(&self, name: &str) -> Option<&str> {
        let (_, value) = self
            .iter()
            .find(|(other, _)| other.eq_ignore_ascii_case(name))?;
        Some(value)
    }

    /// Each name with its value, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// As [`scope`](Self::scope), with nothing of the scope around it.
    #[doc(hidden)]
    pub fn __scope_alone<F: Future>(self, work: F) -> Scoped<F> {
        Scoped {
            inherits: false,
            ..self.scope(work)
        }
    }

    /// `owner` is what an error names.
    pub(crate) fn insert(
        &mut self,
        owner: &'static str,
        name: String,
        value: String,
    ) -> Result<(), EnqueueError> {
        // Consumers get the names in lower case, so two that differ in case would be one there.
        self.0.retain(|other, _| !other.eq_ignore_ascii_case(&name));
        let all = self.iter().chain([(name.as_str(), value.as_str())]);
        let size: usize = all.map(|(name, value)| name.len() + value.len()).sum();
        let reason = match header_fault(&name, &value) {
            Some(reason) => reason,
            None if size > MAX_HEADERS_BYTES => {
                "takes the headers past 16 KiB: move the data into the payload"
            }
            None => {
                self.0.insert(name, value);
                return Ok(());
            }
        };
        Err(EnqueueError::InvalidHeader {
            event_type: owner,
            name,
            reason,
        })
    }

    /// The headers of the current scope, as those of a new event.
    pub(crate) fn for_event(event_type: &'static str) -> Result<Self, EnqueueError> {
        // Scopes that each keep to the limit may pass it together.
        let mut headers = Self::new();
        for (name, value) in Self::current().0 {
            headers.insert(event_type, name, value)?;
        }
        Ok(headers)
    }

    fn inherit(&mut self) {
        for (name, value) in Self::current().0 {
            if self.get(&name).is_none() {
                self.0.insert(name, value);
            }
        }
    }

    /// Makes these the current headers while `work` runs, and no longer, even if it panics.
    fn lend<T>(&mut self, work: impl FnOnce() -> T) -> T {
        struct Lent<'a>(&'a mut Headers);
        impl Drop for Lent<'_> {
            fn drop(&mut self) {
                CURRENT.with_borrow_mut(|current| std::mem::swap(current, self.0));
            }
        }
        CURRENT.with_borrow_mut(|current| std::mem::swap(current, self));
        let _lent = Lent(self);
        work()
    }
}

impl<F: Future> Future for Scoped<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let Self {
            headers,
            inherits,
            work,
        } = &mut *self;
        if std::mem::take(inherits) {
            headers.inherit();
        }
        headers.lend(|| work.as_mut().poll(context))
    }
}

impl fmt::Debug for Headers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl<F> fmt::Debug for Scoped<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scoped").field(&self.headers).finish()
    }
}

/// Why no broker could carry this header, and the remedy.
pub fn header_fault(name: &str, value: &str) -> Option<&'static str> {
    const RESERVED_PREFIXES: [&str; 3] = ["ce-", "ce_", "nats-"];
    const RESERVED: [&str; 12] = [
        "bcc",
        "cc",
        "connection",
        "content-encoding",
        "content-length",
        "content-type",
        "expect",
        "host",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    ];
    let lower = name.to_ascii_lowercase();
    if !(1..=MAX_HEADER_NAME_BYTES).contains(&name.len())
        || !name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    {
        Some("has a name that brokers refuse: use 1 to 128 ASCII letters, digits, `-`, `_` and `.`")
    } else if RESERVED.contains(&lower.as_str())
        || RESERVED_PREFIXES
            .iter()
            .any(|prefix| lower.starts_with(prefix))
    {
        Some("has a name that the envelope or a transport uses: choose another")
    } else if value.contains(char::is_control) {
        Some("has a control character in its value: remove or encode it")
    } else {
        None
    }
}
