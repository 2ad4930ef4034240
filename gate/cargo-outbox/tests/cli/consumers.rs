//! `consumers.toml`

use serde_json::json;

use crate::project::Project;

const FILE: &str = "schemas/consumers.toml";
const LISTED: &str = "[mail]\r\ncontact = '#post\u{202e}'\r\nreads = { Paid = 1 }\r\n\r\n[audit.reads]\r\nPaid = 1\r\n";

#[test]
fn findings_name_the_consumers_and_none_is_left_behind() {
    let source = |cents: &str, attribute: &str| {
        format!(
            "EVENT {attribute} pub struct PaidV1 {{ #[outbox(key)] id: String, cents: {cents} }}
             EVENT #[outbox(upcast_from = PaidV1)] pub struct PaidV2 {{ #[outbox(key)] id: String }}
             impl From<PaidV1> for PaidV2 {{ fn from(old: PaidV1) -> Self {{ Self {{ id: old.id }} }} }}"
        )
    };
    let project = Project::new("consumers");
    project.write(FILE, LISTED);
    project.release(&source("u16", ""));

    let widened = project
        .propose(&source("u32", ""))
        .finds(&["breaking integer-widened"]);
    assert_eq!(
        widened.findings()[0]["consumers"],
        json!([{"name": "audit", "contact": null}, {"name": "mail", "contact": "#post\u{202e}"}])
    );
    project
        .run(&["check"])
        .says(r"Consumers: audit, mail (#post\u202e)");
    project
        .run(&["check", "--format=markdown"])
        .says(r"Consumers: audit, mail (\#post");

    project.git(&["checkout", "--", "schemas"]);
    project.git(&["worktree", "add", "--quiet", "--detach", "../old"]);
    let both = ["breaking consumer-behind"; 2];
    project
        .propose(&source("u16", "#[outbox(decode_only)]"))
        .finds(&both);
    let diff = || project.run(&["diff", "../old/schemas", "schemas", "--format=json"]);
    diff()
        .finds(&both)
        .says("Keep writing v1 until `mail` reads v2");
    project.write(FILE, &LISTED.replacen("Paid = 1", "Paid = 2", 1));
    diff().finds(&both[..1]).says("`audit` reads up to v1");
    project.write(FILE, &LISTED.replace("Paid = 1", "Paid = 2"));
    project.check(&[]).finds(&[]);

    for (from, to, message) in [
        (
            "Paid = 1 }",
            "Payed = 1 }",
            "at line 3, `mail` reads Payed v1, and no event has that name",
        ),
        (
            "\nPaid = 1",
            "\nPaid = 3",
            "at line 6, `audit` reads Paid v3, which does not exist",
        ),
        ("contact", "owner", "line 2"),
    ] {
        project.write(FILE, &LISTED.replace(from, to));
        diff().exits(2).says(message);
    }
    project.check(&[]).exits(2).says("consumers.toml");
}
