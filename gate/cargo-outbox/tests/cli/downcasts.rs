//! What the gate says of a downcast.

use crate::project::Project;

const FIRST: &str =
    "EVENT #[outbox(READ)] pub struct PaidV1 { #[outbox(key)] id: u32, cents: u8, note: String }";

fn both(second: &str, down: &str) -> String {
    format!(
        "{}
        EVENT #[outbox(upcast_from = PaidV1, {second})] pub struct PaidV2 {{ #[outbox(key)] id: u32, cents: u16, note: String, name: Option<outbox_runtime::Personal<String>> }}
        impl From<PaidV1> for PaidV2 {{ fn from(old: PaidV1) -> Self {{ Self {{ id: old.id, cents: old.cents.into(), note: old.note, name: None }} }} }}
        impl TryFrom<&PaidV2> for PaidV1 {{ type Error = std::num::TryFromIntError; fn try_from(new: &PaidV2) -> Result<Self, Self::Error> {{ Ok(Self {{ {down} }}) }} }}",
        FIRST.replace("READ", if second.contains("downcast_to") { "decode_only" } else { "" })
    )
}

#[test]
fn a_downcast_keeps_the_key_the_old_values_and_the_mark_of_personal_data() {
    let (project, sound) = (
        Project::new("downcasts"),
        "id: new.id, cents: new.cents.try_into()?, note: new.note.clone()",
    );
    project.write("schemas/consumers.toml", "[mail]\nreads = { Paid = 1 }\n");
    project.release(&FIRST.replace("READ", ""));
    let shared = |from: &str, to: &str| {
        project.propose(&both("downcast_to = PaidV1", &sound.replace(from, to)))
    };
    shared("new.id", "new.id / 2")
        .exits(1)
        .says("one message has one key");
    shared("new.note.clone()", "String::new()")
        .exits(1)
        .says("downcast-changes");
    shared(
        "new.note.clone()",
        "new.name.as_ref().and_then(|name| name.get()).unwrap_or(&new.note).clone()",
    )
    .exits(1)
    .says("downcast-unmarks");

    let needed = "match &new.name { Some(name) => name.get().map(|name| name.to_uppercase()).ok_or(u8::try_from(256).unwrap_err())?, None => new.note.clone() }";
    shared("new.note.clone()", needed)
        .exits(1)
        .says("downcast-unmarks");

    project
        .propose(&both("", sound))
        .exits(1)
        .says("`mail` reads up to v1, and would stall at the first v2");
    project.propose(&both("decode_only", sound)).exits(0);
    shared("", "")
        .exits(0)
        .says("Deploy in any order")
        .says("downcast-loses")
        .says("downcast-refuses");

    // While v2 is written as v1, v1 cannot go.
    project.commit();
    project.propose("EVENT #[outbox(oldest)] pub struct PaidV2 { #[outbox(key)] id: u32, cents: u16, note: String, name: Option<outbox_runtime::Personal<String>> }").exits(1).says("version-removed").says("consumer-behind");
}

#[test]
fn a_flattened_map_cannot_carry_a_newer_form() {
    let project = Project::new("downcast-flattened");
    let source = "EVENT pub struct PaidV1 { #[outbox(key)] id: u32, #[serde(flatten)] rest: BTreeMap<String, serde_json::Value> }
        EVENT #[outbox(upcast_from = PaidV1, downcast_to = PaidV1)] pub struct PaidV2 { #[outbox(key)] id: u32 }
        impl From<PaidV1> for PaidV2 { fn from(old: PaidV1) -> Self { Self { id: old.id } } }
        impl From<&PaidV2> for PaidV1 { fn from(new: &PaidV2) -> Self { Self { id: new.id, rest: BTreeMap::new() } } }";
    project.propose(source).exits(1).says("downcast-unfit");
}
