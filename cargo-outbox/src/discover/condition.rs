//! The `cfg` conditions that hold in only one of a normal build and a test build.

use std::collections::BTreeSet;

use super::reach::words;

/// The first one in an item's text that may change what it reads or writes.
pub(super) fn of_test_build(item: &str, test_features: &BTreeSet<String>) -> Option<String> {
    let code: String = item
        .lines()
        .filter_map(|line| line.split("//").next())
        .flat_map(str::split_whitespace)
        .collect();
    let attributes = code.split("#[").filter_map(|rest| rest.split(']').next());
    let mut conditional = attributes.filter(|attribute| {
        attribute.starts_with("cfg(")
            || attribute.starts_with("cfg_attr(")
                && ["serde(", "serde_as(", "schemars("]
                    .iter()
                    .any(|name| attribute.contains(name))
    });
    conditional.find_map(|attribute| {
        let mut unquoted = attribute.split('"').step_by(2).flat_map(words);
        if unquoted.any(|word| word == "test") {
            return Some("`cfg(test)`".to_owned());
        }
        let feature = test_features
            .iter()
            .find(|feature| attribute.contains(&format!("feature=\"{feature}\"")))?;
        Some(format!(
            "The feature `{feature}`, which a dev-dependency turns on,"
        ))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_conditions_that_a_test_build_changes_count() {
        let found = |item| super::of_test_build(item, &["fake".to_owned()].into()).is_some();
        assert!(found("struct A(#[cfg(any(unix, test))] u8);"));
        assert!(found("#[cfg_attr(not(test), serde(default))] struct A {}"));
        assert!(found("struct A { #[cfg(feature = \"fake\")] a: u8 }"));
        assert!(!found("#[cfg_attr(test, derive(PartialEq))] struct A;"));
        assert!(!found("struct A { #[cfg(feature = \"test\")] a: u8 }"));
        assert!(!found("struct A; // #[cfg(test)]"));
    }
}
