//! Bisection over the code's answers.

use crate::error::Result;

/// The last number on the way from `inside` to `limit` that holds.
pub fn last_on_the_way(
    mut inside: i128,
    mut limit: i128,
    mut holds: impl FnMut(i128) -> Result<bool>,
) -> Result<i128> {
    if holds(limit)? {
        return Ok(limit);
    }
    while inside.abs_diff(limit) > 1 {
        let middle = inside.midpoint(limit);
        if holds(middle)? {
            inside = middle;
        } else {
            limit = middle;
        }
    }
    Ok(inside)
}
