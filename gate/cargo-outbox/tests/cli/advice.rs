//! An edit is blocked, its fix is followed to the letter, and the gate passes.

use crate::oracle::module;
use crate::project::{EVENT, Project};

struct Case {
    name: &'static str,
    rule: &'static str,
    words: &'static str,
    /// The release, the blocked edit, and the releases that follow the fix.
    sources: Vec<&'static str>,
}

#[test]
fn following_each_fix_passes() {
    let text = include_str!("advice.txt");
    let mut cases: Vec<Case> = Vec::new();
    for line in text
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        if let Some(source) = line.strip_prefix(['-', '!', '+']) {
            cases.last_mut().unwrap().sources.push(source);
        } else {
            let [name, rule, words] = line.splitn(3, ": ").collect::<Vec<_>>().try_into().unwrap();
            cases.push(Case {
                name,
                rule,
                words,
                sources: Vec::new(),
            });
        }
    }
    let source = |step: usize| -> String {
        let at_step = |case: &Case| {
            module(
                case.name,
                case.sources[step.min(case.sources.len() - 1)],
                EVENT,
                case.name,
            )
        };
        cases.iter().map(at_step).collect()
    };
    let project = Project::new("advice");
    let findings = project
        .release(&source(0))
        .propose(&source(1))
        .exits(1)
        .findings();
    for Case {
        name, rule, words, ..
    } in &cases
    {
        let own: Vec<_> = findings
            .iter()
            .filter(|found| found["event"] == *name && found["severity"] == "breaking")
            .collect();
        assert!(
            own.iter()
                .any(|found| found["rule"] == *rule
                    && found["fix"].as_str().unwrap().contains(words)),
            "{name}: {own:?}"
        );
        assert!(
            *name != "SplitAField" || own.iter().all(|found| found["rule"] != "field-renamed"),
            "{own:?}"
        );
    }
    // The files are left as the blocked edit generated them, as a user would leave them.
    for step in [2, 3] {
        project.propose(&source(step)).exits(0);
        project.commit();
    }
}

#[test]
fn a_tuple_as_the_key_is_told_how_to_name_its_parts() {
    let project = Project::new("tuple-key");
    project
        .source("EVENT struct StockedV1 { #[outbox(key)] sku: (String, u8) }")
        .run(&["generate"])
        .exits(2)
        .says("key = sku.0, key = sku.1");
    project
        .propose("EVENT #[outbox(key = sku.0, key = sku.1)] struct StockedV1 { sku: (String, u8) }")
        .finds(&[]);
}

#[test]
fn a_readers_copy_keeps_its_name_on_the_wire() {
    let project = Project::new("renamed-copy");
    let copy = |name: &str, more: &str| {
        format!("EVENT #[outbox(decode_only{more})] struct {name} {{ #[outbox(key)] id: u32 }}")
    };
    project
        .release(&copy("OrderPlacedV1", ""))
        .propose(&copy("PlacedV1", ""))
        .exits(1)
        .says("now skips every OrderPlaced")
        .says("#[outbox(name = ");
    std::fs::remove_dir_all(project.root.join("schemas/Placed")).unwrap();
    project
        .propose(&copy("PlacedV1", r#", name = "OrderPlaced""#))
        .finds(&[]);
}

#[test]
fn an_upcast_keeps_the_key_and_the_values() {
    let project = Project::new("upcast-changes");
    let first = "EVENT struct OrderV1 { #[outbox(key)] id: u32, coupon: Option<String> }";
    let both = |id: &str, coupon: &str| {
        format!(
            "{first} EVENT #[outbox(upcast_from = OrderV1)] struct OrderV2 {{ #[outbox(key)] id: String, coupon: Option<String> }}
            impl From<OrderV1> for OrderV2 {{ fn from(old: OrderV1) -> Self {{ Self {{ id: {id}, coupon: {coupon} }} }} }}"
        )
    };
    project
        .release(first)
        .propose(&both(r#"format!("ord-{}", old.id)"#, "old.coupon"))
        .exits(1)
        .says("key-changed");
    project
        .propose(&both("old.id.to_string()", "None"))
        .exits(0)
        .says("upcast-drops");
    project
        .propose(&both("old.id.to_string()", "old.coupon"))
        .finds(&["info version-added"]);
}
