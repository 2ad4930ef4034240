//! The mark for personal data. outbox-store does the encryption, through a hook that it sets around serde's calls.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};

use crate::codec::Serializes;

/// A value that is encrypted under its subject's key, and reads as erased once that subject is shredded.
///
/// It may be anywhere in an event. Only outbox-store's `Store` can write one: a plain `enqueue` or `serde_json` refuses,
/// so the value cannot be stored in the clear by mistake. `Debug` leaves the value out.
///
/// The store does not write one that your own code has deserialized, as from a request's body: in the clear it has no
/// subject, and sealed it may be somebody else's. Pass its value to [`new`](Self::new).
#[derive(Clone)]
pub struct Personal<T>(State<T>);

#[derive(Clone)]
enum State<T> {
    /// With the ciphertext that it was read from, until it is converted.
    Plain(Owner, T, Option<String>),
    Erased,
    /// The text is gone once the value's type has changed. The watch is there if it came in an event.
    Sealed(Option<String>, Option<ReadWatch>),
}

/// Tells whoever has decoded an event that the application has asked for a value which is still sealed.
#[doc(hidden)]
#[derive(Clone, Default)]
pub struct ReadWatch(Arc<AtomicBool>);

impl ReadWatch {
    pub fn has_fired(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl<T> Personal<T> {
    /// `subject` is whom the value is about. It is stored in the clear, so use an id, and not a name or an address.
    pub fn new(subject: impl Into<String>, value: T) -> Self {
        Self(State::Plain(Owner::Subject(subject.into()), value, None))
    }

    /// What a shredded value reads as.
    pub fn erased() -> Self {
        Self(State::Erased)
    }

    /// The value, unless it is erased or sealed. A handler or a projection that asks this of a sealed one fails.
    pub fn get(&self) -> Option<&T> {
        match &self.0 {
            State::Plain(_, value, _) => return Some(value),
            State::Sealed(_, Some(watch)) => watch.0.store(true, Ordering::Relaxed),
            State::Sealed(_, None) | State::Erased => {}
        }
        None
    }

    /// Whether its subject has been shredded. Of a sealed one that is unknown, and asking is as with [`get`](Self::get).
    pub fn is_erased(&self) -> bool {
        self.get().is_none() && !self.is_sealed()
    }

    /// Whether it was decoded without the keys. It may or may not be erased.
    pub fn is_sealed(&self) -> bool {
        matches!(self.0, State::Sealed(..))
    }

    /// Converts the value, as in an upcaster. The result is erased together with the original.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Personal<U> {
        Personal(match self.0 {
            State::Plain(owner, value, _) => State::Plain(owner, convert(value), None),
            State::Erased => State::Erased,
            State::Sealed(_, watch) => State::Sealed(None, watch),
        })
    }
}

/// Compares the values, whatever their subjects.
impl<T: PartialEq> PartialEq for Personal<T> {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (State::Sealed(text, _), State::Sealed(other, _)) => text == other,
            _ => self.get() == other.get() && self.is_sealed() == other.is_sealed(),
        }
    }
}

impl<T: Eq> Eq for Personal<T> {}

impl<T> fmt::Debug for Personal<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0 {
            State::Plain(..) => "Personal(..)",
            State::Erased => "Personal(erased)",
            State::Sealed(..) => "Personal(sealed)",
        })
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(
    description = "Personal data. Events carry it sealed or erased; `plain` gives the type of what is sealed."
)]
enum Form<T> {
    Sealed(String),
    Erased,
    Plain(T),
    // Only inside a snapshot, which is encrypted as a whole.
    #[schemars(skip)]
    Owned(Owner, T),
}

impl<T: Serialize> Serialize for Personal<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let form = match (&self.0, current()) {
            (State::Erased, _) => Form::Erased,
            // It may have come in as input. One that does not open would fail every later load of its stream.
            (State::Sealed(Some(text), watch), cipher) => {
                if !is_ciphertext(text) && !IN_THE_CLEAR.load(Ordering::Relaxed) {
                    return Err(ser::Error::custom(
                        "it holds personal data that is marked as sealed, and is not",
                    ));
                }
                if watch.is_none()
                    && cipher
                        .as_ref()
                        .is_some_and(|cipher| !cipher.borrow().is_snapshot())
                {
                    return Err(ser::Error::custom(
                        "it holds sealed personal data that came in no event, and may be somebody else's: make it with `Personal::new`",
                    ));
                }
                cipher
                    .map(|cipher| cipher.borrow_mut().open(text))
                    .transpose()
                    .map_err(ser::Error::custom)?;
                Form::Sealed(text.clone())
            }
            (State::Sealed(None, _), _) => {
                return Err(ser::Error::custom(
                    "personal data was converted without its keys",
                ));
            }
            (State::Plain(owner, value, _), Some(cipher)) if cipher.borrow().is_snapshot() => {
                cipher.borrow_mut().require_encryption();
                Form::Owned(owner.clone(), value)
            }
            (State::Plain(owner, value, _), Some(cipher)) => {
                let json = value.write().map_err(ser::Error::custom)?;
                cipher
                    .borrow_mut()
                    .seal(owner, json.as_bytes())
                    .map_err(ser::Error::custom)?
                    .map_or(Form::Erased, Form::Sealed)
            }
            // So a handler can pass on what it has received.
            (State::Plain(_, _, Some(text)), None) => Form::Sealed(text.clone()),
            (State::Plain(_, value, _), None) if IN_THE_CLEAR.load(Ordering::Relaxed) => {
                Form::Plain(value)
            }
            (State::Plain(..), None) => {
                return Err(ser::Error::custom(
                    "it holds personal data, which only `Store::append` and `Store::seal` can encrypt",
                ));
            }
        };
        form.serialize(serializer)
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Personal<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match Form::deserialize(deserializer)? {
            Form::Sealed(text) => text,
            Form::Erased => return Ok(Self::erased()),
            Form::Owned(owner, value)
                if current().is_some_and(|cipher| cipher.borrow().is_snapshot()) =>
            {
                return Ok(Self(State::Plain(owner, value, None)));
            }
            // Input does not choose its own key, or it could outlive its subject's shred.
            Form::Plain(value) | Form::Owned(_, value) => {
                return Ok(Self(State::Plain(Owner::Nobody, value, None)));
            }
        };
        let opened = current().map_or_else(
            || Ok(Opened::NoKey(IS_IN_EVENT.get().then(ReadWatch::default))),
            |cipher| cipher.borrow_mut().open(&text),
        );
        Ok(Self(match opened.map_err(de::Error::custom)? {
            Opened::NoKey(watch) => State::Sealed(Some(text), watch),
            Opened::Erased => State::Erased,
            Opened::Plain(owner, json) => {
                // serde's own message would quote the value.
                let unfit = |_| de::Error::custom("the decrypted value does not fit its type");
                State::Plain(
                    owner,
                    serde_json::from_slice(&json).map_err(unfit)?,
                    Some(text),
                )
            }
        }))
    }
}

impl<T: JsonSchema> JsonSchema for Personal<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Personal_{}", T::schema_name()).into()
    }

    fn schema_id() -> Cow<'static, str> {
        format!("outbox_runtime::Personal<{}>", T::schema_id()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = Form::<T>::json_schema(generator);
        schema.insert("x-personal".to_owned(), true.into());
        schema
    }
}

/// `FORMAT.KEY.DATA`, where the data has at least a nonce and a tag.
fn is_ciphertext(text: &str) -> bool {
    let is_base64 = |data: &str| {
        data.bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    matches!(text.splitn(3, '.').collect::<Vec<_>>()[..], [format, key, data]
        if format.parse::<u8>().is_ok() && key.parse::<uuid::Uuid>().is_ok() && data.len() >= 54 && is_base64(data))
}

/// Whose key a value is written under.
#[doc(hidden)]
#[derive(Clone, Serialize, Deserialize)]
pub enum Owner {
    Subject(String),
    /// It was read under this key. Written under its subject's current one, it would outlive a shred.
    Key(String),
    Nobody,
}

#[doc(hidden)]
pub enum Opened {
    Plain(Owner, Vec<u8>),
    Erased,
    NoKey(Option<ReadWatch>),
}

#[doc(hidden)]
pub trait Cipher {
    fn is_snapshot(&self) -> bool;
    /// The snapshot that is being written holds a value in the clear.
    fn require_encryption(&mut self);
    /// `None` if the key has been shredded.
    fn seal(&mut self, owner: &Owner, json: &[u8]) -> Result<Option<String>, &'static str>;
    fn open(&mut self, text: &str) -> Result<Opened, &'static str>;
}

type Shared = Rc<RefCell<dyn Cipher>>;

/// Set while `cargo outbox` tries made-up payloads.
pub(crate) static IN_THE_CLEAR: AtomicBool = AtomicBool::new(false);

thread_local! {
    static CIPHER: RefCell<Option<Shared>> = const { RefCell::new(None) };
    static IS_IN_EVENT: Cell<bool> = const { Cell::new(false) };
}

fn current() -> Option<Shared> {
    CIPHER.with_borrow(Clone::clone)
}

#[doc(hidden)]
pub fn with_cipher<R>(cipher: Shared, work: impl FnOnce() -> R) -> R {
    struct Restore(Option<Shared>);
    impl Drop for Restore {
        fn drop(&mut self) {
            CIPHER.set(self.0.take());
        }
    }
    let _restore = Restore(CIPHER.replace(Some(cipher)));
    work()
}

/// For the decoding of an event that was delivered.
pub(crate) fn as_event<R>(decode: impl FnOnce() -> R) -> R {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_IN_EVENT.set(self.0);
        }
    }
    let _restore = Restore(IS_IN_EVENT.replace(true));
    decode()
}
