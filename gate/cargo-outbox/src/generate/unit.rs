//! The unit of a time or a duration. A round trip hides it, and `Debug` shows it.

use outbox_contract::behaviour::Unit;

/// It fits an `i32`, and reads differently in each unit.
pub const COUNT: u32 = 1_234_567_891;

/// The whole seconds, the fraction and the time of day that `COUNT` comes to.
const READINGS: [(Unit, &str, &str, &str); 4] = [
    (Unit::Seconds, "1234567891", "", "23:31:31"),
    (Unit::Milliseconds, "1234567", ".891", ":56:07.891"),
    (Unit::Microseconds, "1234", ".567891", ":20:34.567891"),
    (Unit::Nanoseconds, "1", ".234567891", ":00:01.234567891"),
];

/// From the `Debug` forms of an event that holds `COUNT`, and of the same event with another number.
pub fn of(shown: &str, otherwise: &str) -> Option<Unit> {
    let found = READINGS.iter().find(|(_, seconds, fraction, clock)| {
        let fields = ["tv_sec", "secs", "seconds"].map(|name| format!("{{ {name}: {seconds}, "));
        let forms = [format!("{seconds}{fraction}s"), (*clock).to_owned()];
        forms
            .iter()
            .chain(&fields)
            .any(|form| shown.matches(form).count() > otherwise.matches(form).count())
    });
    found.map(|reading| reading.0)
}
