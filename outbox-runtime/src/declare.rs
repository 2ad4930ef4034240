//! What the derives tell `cargo outbox` besides an event's code: its name, and the members of a set.

use crate::contract::Events;

/// Leaves a variable in the compiler's dependency file, as `__export!` does.
#[doc(hidden)]
#[macro_export]
macro_rules! __declare {
    (event $event:ident, $line:expr, $name:literal, $version:literal) => {
        const _: ::core::option::Option<&str> = ::core::option_env!(::core::concat!(
            "OUTBOX_NAME|",
            $name,
            "|",
            $version,
            "|",
            ::core::stringify!($event),
            "|",
            $line,
            "|",
            ::core::file!()
        ));
    };
    (set $set:ident, $line:expr, $test:ident) => {
        const _: ::core::option::Option<&str> = ::core::option_env!(::core::concat!(
            "OUTBOX_SET|",
            ::core::module_path!(),
            "|",
            ::core::stringify!($set),
            "|",
            $line,
            "||",
            ::core::file!()
        ));
        #[::core::prelude::v1::test]
        #[ignore = "run by `cargo outbox`"]
        #[allow(non_snake_case, unnameable_test_items)]
        fn $test() {
            let _ = ::core::option_env!("OUTBOX_HARNESS");
            $crate::__private::list_members::<$set>();
        }
    };
}

pub fn list_members<S: Events>() {
    if std::env::var_os("OUTBOX_SERVE").is_some() {
        for member in S::__MEMBERS {
            println!(
                "\n@outbox {} {} {}",
                member.oldest, member.version, member.event_type
            );
        }
    }
}
