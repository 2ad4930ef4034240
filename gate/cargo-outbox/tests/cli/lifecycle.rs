//! New versions, retirement, modes and waivers.

use crate::project::Project;

fn v1(attributes: &str, fields: &str) -> String {
    format!("EVENT #[outbox({attributes})] struct PaidV1 {{ #[outbox(key)] id: u32, {fields} }}\n")
}

fn v2(attributes: &str) -> String {
    format!("EVENT #[outbox({attributes})] struct PaidV2 {{ #[outbox(key)] id: u32 }}\n")
}

fn chain(attributes: &str) -> String {
    v1(attributes, "")
        + &v2("upcast_from = PaidV1")
        + "impl From<PaidV1> for PaidV2 { fn from(old: PaidV1) -> Self { Self { id: old.id } } }"
}

#[test]
fn a_version_retires_in_two_releases() {
    let project = Project::new("retire");
    project.release(&v1("", ""));
    project
        .propose(&(v1("", "") + &v2("oldest")))
        .finds(&["breaking chain-broken", "info version-added"]);
    project
        .propose(&chain("decode_only"))
        .finds(&["warning writers-first", "info version-added"]);
    project
        .propose(&chain(""))
        .finds(&["info version-added"])
        .says("Deploy readers first");
    project
        .commit()
        .propose(&v2("oldest"))
        .finds(&["breaking version-removed"]);
    project.propose(&chain("decode_only")).finds(&[]);
    project
        .commit()
        .propose(&v2("oldest"))
        .finds(&["info version-retired"]);
    assert!(
        project
            .commit()
            .read("schemas/Paid/v1.json")
            .contains("\"retired\": true")
    );
    project.check(&["--against=HEAD"]).finds(&[]);
    project
        .propose(&chain(""))
        .finds(&["breaking version-reused"]);
    std::fs::remove_file(project.root.join("schemas/Paid/v1.json")).unwrap();
    project
        .propose(&v2("oldest"))
        .finds(&["breaking version-removed"]);
}

#[test]
fn identity_is_guarded_and_rust_names_are_not() {
    let project = Project::new("identity");
    project.release(&v1("", "other: u32"));
    project.propose("EVENT #[outbox(name = \"Paid\")] struct Settled { other: u32, #[outbox(key)] #[serde(rename = \"id\")] number: u32 }").finds(&[]);
    project
        .propose(&v1("aggregate = \"cash\"", "other: u32"))
        .finds(&["breaking aggregate-changed"]);
    project
        .propose("EVENT struct PaidV1 { id: u32, #[outbox(key)] other: u32 }")
        .finds(&["breaking key-changed"]);
    project
        .propose(&v1("unstable", "other: u32"))
        .finds(&["breaking marked-unstable"]);
    let keyed_anew = "EVENT #[outbox(upcast_from = PaidV1)] struct PaidV2 { #[outbox(key)] other: u64 }
        impl From<PaidV1> for PaidV2 { fn from(old: PaidV1) -> Self { Self { other: old.other.into() } } }";
    project
        .propose(&(v1("", "other: u32") + keyed_anew))
        .finds(&[
            "breaking key-changed",
            "warning key-differs",
            "info version-added",
            "info javascript-rounds",
        ]);
    project
        .propose(&v1("", "other: u32"))
        .finds(&["warning unreleased-file"]);
}

#[test]
fn unstable_and_per_event_modes_relax_the_gate() {
    let project = Project::new("modes");
    project.release(&v1("unstable", "total: u16"));
    project
        .propose(&v1("", "total: u8"))
        .finds(&["warning integer-narrowed"]);
    project
        .commit()
        .propose(&v1("", "total: u32"))
        .finds(&["breaking integer-widened"]);
    project.check(&["--compatibility=backward"]).finds(&[]);
    project
        .propose(&v1("compatibility = \"backward\"", "total: u32"))
        .finds(&["breaking integer-widened", "warning compatibility-loosened"]);
}

#[test]
fn a_waiver_lets_one_finding_pass() {
    let project = Project::new("waivers");
    project.release(&v1("", "a: u16, b: u16"));
    let waiver = "[[waiver]]\r\nevent = \"Paid\"\r\nversion = 1\r\nrule = \"integer-narrowed\"\r\npath = \"/a\"\r\nchange = [\"-u16\", \"+u8\"]\r\nreason = \"Never above 9.\"\r\n";
    project.write("schemas/waivers.toml", waiver);
    project
        .propose(&v1("", "a: u8, b: u8"))
        .finds(&["breaking integer-narrowed", "info integer-narrowed"]);
    project.git(&["checkout", "schemas/Paid"]);
    project
        .propose(&v1("", "a: u8, b: u16"))
        .finds(&["info integer-narrowed"])
        .says("Never above 9.");
    // Once the break is released, it is not raised again.
    project
        .commit()
        .propose(&v1("", "a: u8, b: u16, c: Option<u8>"))
        .finds(&["warning waiver-unused"]);
    project.write(
        "schemas/waivers.toml",
        &waiver.replace("Never above 9.", " "),
    );
    project.check(&[]).exits(2).says("gives no reason");
}
