//! What `cargo outbox` runs inside the user's own crate: one test for each event, which describes the event and
//! then reads the payloads that it is sent. Each request and each answer is one line of JSON.

use std::io::{BufRead, Write};
use std::panic::AssertUnwindSafe;

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::contract::OutboxEvent;
use crate::decode_error::DecodeError;
use crate::enqueue_error::EnqueueError;

/// Raised when `cargo outbox` could no longer understand the answers.
const PROTOCOL: u32 = 1;

/// The compiler lists each variable that `option_env!` reads in the crate's dependency file. That gives the tool
/// every event of a build, even one inside a function, where no test runs.
#[doc(hidden)]
#[macro_export]
macro_rules! __export {
    ($event:ident, $test:ident, $line:expr, $fingerprint:literal, $($facts:tt)*) => {
        const _: ::core::option::Option<&str> = ::core::option_env!(::core::concat!(
            "OUTBOX_EVENT|", ::core::module_path!(), "|", ::core::stringify!($event), "|", $line, "|",
            $fingerprint, "|", ::core::file!()
        ));
        #[::core::prelude::v1::test]
        #[ignore = "run by `cargo outbox`"]
        #[allow(non_snake_case, unnameable_test_items)]
        fn $test() {
            let _ = ::core::option_env!("OUTBOX_HARNESS");
            // The inherent constant is chosen where the event has `Debug`, and the trait's elsewhere.
            struct __Shown<E>(::core::marker::PhantomData<E>);
            #[allow(dead_code)]
            impl<E: ::core::fmt::Debug> __Shown<E> {
                const SHOW: fn(&E) -> ::std::string::String = |event| ::std::format!("{event:?}");
            }
            #[allow(dead_code)]
            trait __Opaque<E> {
                const SHOW: fn(&E) -> ::std::string::String = |_| ::std::string::String::new();
            }
            impl<E> __Opaque<E> for __Shown<E> {}
            $crate::__private::serve::<$event>(
                &$crate::__private::Facts { line: $line, $($facts)* },
                <__Shown<$event>>::SHOW,
            );
        }
    };
}

pub struct Facts {
    pub line: u32,
    pub key: &'static [&'static [&'static str]],
    /// 0 for none.
    pub upcast_from: u32,
    /// 0 for none.
    pub downcast_to: u32,
    pub decode_only: bool,
    pub unstable: bool,
    /// Empty for the gate's own.
    pub compatibility: &'static str,
}

pub fn serve<E: OutboxEvent>(facts: &Facts, show: fn(&E) -> String) {
    if std::env::var_os("OUTBOX_SERVE").is_none() {
        return;
    }
    crate::personal::IN_THE_CLEAR.store(true, std::sync::atomic::Ordering::Relaxed);
    let description = json!({
        "protocol": PROTOCOL,
        "name": E::EVENT_TYPE,
        "version": E::VERSION,
        "aggregate": E::AGGREGATE,
        "line": facts.line,
        "key": facts.key,
        "upcast_from": (facts.upcast_from > 0).then_some(facts.upcast_from),
        "downcast_to": (facts.downcast_to > 0).then_some(facts.downcast_to),
        "decode_only": facts.decode_only,
        "unstable": facts.unstable,
        "compatibility": (!facts.compatibility.is_empty()).then_some(facts.compatibility),
        "writes": E::schema(),
        "writes_again": E::schema(),
        "reads": E::__describe(SchemaSettings::draft2020_12().for_deserialize()),
    });
    // A panic on a made-up payload is an answer, not something to print.
    std::panic::set_hook(Box::new(|_| {}));
    let requests = std::io::stdin().lock().lines().map_while(Result::ok);
    for answer in std::iter::once(description).chain(requests.map(|request| answer(&request, show)))
    {
        // The prefix sets answers apart from what the harness and the user's code print.
        if std::io::stdout()
            .write_all(format!("\n@outbox {answer}\n").as_bytes())
            .is_err()
        {
            break;
        }
    }
}

fn answer<E: OutboxEvent>(request: &str, show: fn(&E) -> String) -> Value {
    let (version, payload) = request.split_once(' ').unwrap_or_default();
    std::panic::catch_unwind(|| {
        let event = match E::__decode(version.parse().unwrap_or(0), payload.as_bytes()) {
            Ok(event) => event,
            Err(error) => return refusal(&error),
        };
        let written = event.__write();
        let error = crate::contract::checked_row(&event).err();
        let fault = match (&written, &error) {
            (Err(error), _) => Some(error.to_string()),
            (_, Some(EnqueueError::Unreadable { source })) => source.detail().map(str::to_owned),
            _ => None,
        };
        let unfit = error.filter(|error| matches!(error, EnqueueError::InvalidKey { .. }));
        json!({"read": {
            "written": written.ok(),
            "fault": fault,
            "older": event.__older_forms().first().map(|form| json!({"payload": form.payload, "key": form.key})),
            "shown": std::panic::catch_unwind(AssertUnwindSafe(|| show(&event))).ok(),
            "key": event.partition_key().as_str(),
            "unfit": unfit.map(|error| error.to_string()),
        }})
    })
    .unwrap_or_else(
        |_| json!({"refused": {"path": "", "reason": "the code panicked", "panicked": true}}),
    )
}

fn refusal(error: &DecodeError) -> Value {
    let reason = error
        .detail()
        .map_or_else(|| error.to_string(), str::to_owned);
    let reason = reason
        .rsplit_once(" at line 1 column ")
        .map_or(reason.as_str(), |(reason, _)| reason);
    json!({"refused": {"path": error.path().unwrap_or_default(), "reason": reason}})
}
