//! The values that are tried on the real code.
//!
//! **They are part of the file format.** A record lists only its exceptions, so another value here would change what
//! every committed file says.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::shape::FORMATS;

/// The length of the longest string that is tried.
pub const LONG: usize = 4096;

/// The length of the longest list or map that is tried. As the end of a range, it stands for any more.
pub const MANY: usize = 1025;

/// What is tried on each field of JSON inside a string.
pub static INSIDE: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let mut all = vec![Value::Null, true.into()];
    all.extend([1_i64, 0, -1, 128, 256, 32_768, 65_536, 1 << 31, 1 << 32].map(Value::from));
    all.extend([
        json!(1.5),
        json!("a"),
        json!(""),
        json!("1"),
        json!([1]),
        json!([-1]),
        json!([256]),
        json!(["a"]),
        json!([]),
    ]);
    all
});

/// Enough to tell a place that does what its schema says from one that must be asked everything.
pub static SCREEN: LazyLock<Vec<Value>> = LazyLock::new(|| {
    vec![
        Value::Null,
        json!(0),
        json!(1),
        json!(101),
        json!(-0.25),
        json!(0.123_456_789_012),
        json!(1e30),
        json!(""),
        json!("1"),
        json!(ODD_TEXT),
    ]
});

pub static ALL: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let mut all = vec![Value::Null, true.into(), false.into()];
    all.extend(INTEGERS.map(Value::from));
    all.extend(FLOATS.map(Value::from));
    all.extend(
        [NUMERALS, BYTES, TIMES, WORDS]
            .concat()
            .into_iter()
            .map(Value::from),
    );
    for text in FORMATS
        .iter()
        .flat_map(|(_, usual, odd)| [*usual, *odd])
        .map(Value::from)
    {
        if !all.contains(&text) {
            all.push(text);
        }
    }
    all
});

/// What any decimal type keeps, and a float does not.
pub(super) const DECIMALS: [&str; 3] = ["1", "1.10", "12345678901234567890.123"];

const ODD_TEXT: &str = " Zoë \"☃\", a Text ";

/// None is past 2⁵³, where a formatter would round it. The edges of a range are searched for.
const INTEGERS: [i64; 22] = [
    0,
    1,
    2,
    3,
    4,
    5,
    8,
    10,
    16,
    64,
    100,
    101,
    128,
    256,
    1000,
    65_536,
    1_772_532_000,
    4_294_967_296,
    1_772_532_000_123,
    -1,
    -129,
    -2_147_483_649,
];
const FLOATS: [f64; 7] = [0.5, 1.5, 100.5, -0.25, 1.125, 0.123_456_789_012, 1e30];
/// One past the edge of each integer type.
const NUMERALS: &[&str] = &[
    "0",
    "1",
    "128",
    "256",
    "32768",
    "65536",
    "2147483648",
    "4294967296",
    "9223372036854775808",
    "18446744073709551616",
    "-1",
    "-129",
    "-32769",
    "-2147483649",
    "-9223372036854775809",
    "1.10",
    "12.50",
    "0.123456789012",
    "12345678901234567890.123",
];
/// Base64 in each alphabet and padding, base32 and hex, in the usual sizes.
const BYTES: &[&str] = &[
    "YQ==",
    "YQ",
    "+/+/",
    "-_-_",
    "ME======",
    "00ff",
    "00FF",
    "0xff",
    "0a1b2c3d",
    "0a1b2c3d4e5f6a7b",
    "0b0e7f0e111142228333444455556666",
    "0b0e7f0e1111422283334444555566660b0e7f0e111142228333444455556666",
    "+/+/AAAAAAAAAAAAAAAAAA==",
    "+/+/AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=",
];
const TIMES: &[&str] = &[
    "2026-03-03T10:00:00.123Z",
    "2026-03-03T10:00:00.123456789Z",
    "2026-03-03T10:00:00+02:00",
    "2026-03-03 10:00:00",
    "2026-03-03 10:00:00.0 +00:00:00",
    "Tue, 03 Mar 2026 10:00:00 +0000",
    "2026-03-25",
    "25/03/2026",
    "03/25/2026",
    "25.03.2026",
    "1h 30m",
];
const WORDS: &[&str] = &[
    "",
    "a",
    "aaa",
    "ABC",
    "Abc",
    "a b",
    " a ",
    "a,b",
    "a;b",
    "1,2",
    "1 2",
    "1;2",
    "a_b",
    "ABC-123",
    "a:1",
    "a/b",
    ODD_TEXT,
    "USD",
    "US",
    "en-US",
    "Europe/Paris",
    "+15555550100",
    "1.0.0",
    "1.0.0-rc.1",
    "#a0b1c2",
    "192.0.2.1:80",
    "[2001:db8::1]:80",
    "192.0.2.0/24",
    "http://example.com/",
    "01ARZ3NDEKTSV4RRFFQ69G5FAV",
    "{}",
    "[]",
    "[1]",
];
