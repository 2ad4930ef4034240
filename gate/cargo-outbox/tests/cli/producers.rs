//! A producer and a consumer in two repositories.

use std::fs;
use std::path::Path;

use crate::project::Project;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/repositories");

/// One half of the example, committed beside the other.
fn example(name: &str) -> Project {
    let (project, folder) = (
        Project::new(&format!("example-{name}")),
        Path::new(EXAMPLE).join(name),
    );
    for part in ["src", "schemas"] {
        for entry in walkdir::WalkDir::new(folder.join(part))
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file())
        {
            let path = entry.path().strip_prefix(&folder).unwrap();
            project.write(
                path.to_str().unwrap(),
                &fs::read_to_string(entry.path()).unwrap(),
            );
        }
    }
    let manifest = fs::read_to_string(folder.join("Cargo.toml")).unwrap();
    let settings =
        &manifest[manifest.find("[workspace]").unwrap() + 11..manifest.find("[package]").unwrap()];
    project.write("Cargo.toml", &(project.read("Cargo.toml") + settings));
    project.commit();
    project
}

fn edit(project: &Project, path: &str, from: &str, to: &str) {
    let text = project.read(path);
    assert!(text.contains(from), "{text}");
    project.write(path, &text.replacen(from, to, 1));
}

#[test]
fn the_example_holds_from_both_sides() {
    let (orders, billing) = (example("orders"), example("billing"));
    for (one, other, name) in [
        (&orders, &billing, "billing"),
        (&billing, &orders, "orders"),
    ] {
        std::os::unix::fs::symlink(&other.root, one.root.with_file_name(name)).unwrap();
    }
    let export = [
        "export",
        "--to",
        "rust",
        "--schemas",
        "../orders/schemas",
        "--out",
        "src",
    ];
    billing.run(&[&export[..], &["--check"]].concat()).exits(0);
    billing.cargo(&["test", "--lib"]).exits(0).says("1 passed");
    billing.check(&[]).finds(&[]);
    orders.check(&[]).finds(&[]);

    // Billing is named only where it breaks.
    edit(&orders, "src/lib.rs", "cents: u32", "cents: u16");
    let narrowed = orders
        .generate()
        .check(&[])
        .finds(&["breaking integer-narrowed"]);
    assert_eq!(narrowed.findings()[0]["consumers"], serde_json::json!([]));
    orders.git(&["checkout", "--", "schemas"]);
    edit(&orders, "src/lib.rs", "cents: u16", "cents: u64");
    assert!(
        orders
            .generate()
            .check(&[])
            .exits(1)
            .findings()
            .iter()
            .any(|found| found["consumers"][0]["contact"] == "#billing")
    );
    billing
        .check(&[])
        .finds(&["breaking producer-unread"])
        .says("writes `/cents` as u64");

    // A new version serves the old reader, and a new export gives both.
    orders.run(&["bump"]).exits(0);
    orders.check(&[]).exits(0);
    billing.check(&[]).finds(&[]);
    billing.run(&export).exits(0);
    let both = "Event::OrderPlaced(events::AnyOrderPlaced::V1(order)) => order.cents.into(), Event::OrderPlaced(events::AnyOrderPlaced::V2(order))";
    edit(&billing, "src/lib.rs", "Event::OrderPlaced(order)", both);
    edit(
        &billing,
        "src/lib.rs",
        "i64::from(order.cents)",
        "order.cents.cast_signed()",
    );
    billing.generate().check(&[]).exits(0);
}

const PRODUCER: &str = r#"
    EVENT #[outbox(aggregate = "order")]
    pub struct Refunded { #[outbox(key)] id: String, cents: u32, note: Option<String>, items: Vec<Item>, why: Why }
    DATA pub struct Item { sku: String, count: u8 }
    DATA pub enum Why { Late, Broken }"#;

#[test]
fn a_copy_is_held_against_its_producer() {
    let (producer, consumer) = (Project::new("producer"), Project::new("consumer"));
    producer.release(PRODUCER);
    let folder = producer.root.to_str().unwrap();
    let check = |source: &str| {
        let copy = |marks| {
            format!("EVENT #[outbox(aggregate = \"order\", decode_only{marks})] pub struct")
        };
        consumer.source(
            &source
                .replace("COPY", &copy(""))
                .replace("NEXT", &copy(", oldest")),
        );
        consumer.check(&["--producer", folder])
    };
    // A subset is fine, and so is an event of its own.
    check("COPY Refunded { cents: u64, items: Vec<Item>, why: Why } DATA pub struct Item { sku: String }
           DATA pub enum Why { Late, #[serde(other)] Other }
           EVENT pub struct Invoiced { #[outbox(key)] id: String }").finds(&[]);
    let (lacks, unread) = ("breaking producer-lacks", "breaking producer-unread");
    check("COPY Refund { id: String } COPY Refunded { cents: u16, notes: Option<String> }")
        .finds(&[lacks, unread, lacks])
        .says("never had `/notes`");
    // A renamed copy is found even where nobody has marked it.
    check(&format!(
        "{} COPY Refunded2 {{}}",
        PRODUCER.replace("Refunded", "Refund")
    ))
    .finds(&[lacks, lacks])
    .says(r#"name = \"Refunded\""#);
    check(
        "EVENT #[outbox(decode_only)] pub struct Refunded { why: Why } DATA pub enum Why { Late }",
    )
    .finds(&[lacks, unread])
    .says("aggregate is `order`");
    check("NEXT RefundedV2 { id: String }").finds(&[lacks, "breaking producer-version-unread"]);
    check(r#"COPY Refunded { #[serde(deserialize_with = "short")] id: String }
             fn short<'de, D: serde::Deserializer<'de>>(from: D) -> Result<String, D::Error> {
                 String::deserialize(from).and_then(|id| if id.starts_with("r-") { Ok(id) } else { Err(serde::de::Error::custom("no refund")) })
             }"#).finds(&[unread]);

    // A producer can be a git URL, whose committed schemas count.
    consumer.source("EVENT #[outbox(aggregate = \"order\", decode_only)] pub struct Refunded { cents: u32 }").generate().commit();
    let manifest = consumer.read("Cargo.toml");
    let list = |entry: &str| {
        consumer.write(
            "Cargo.toml",
            &format!("{manifest}[workspace.metadata.outbox]\nproducers = [{entry}]"),
        )
    };
    list(&format!("'file://{folder}'"));
    consumer.check(&[]).finds(&[]);
    producer.git(&["tag", "narrow"]);
    producer.release(&PRODUCER.replace("u32", "u64"));
    consumer.check(&[]).finds(&[unread]);
    list(&format!(
        "{{ git = 'file://{folder}', rev = 'narrow' }}, 'file://{folder}'"
    ));
    consumer.check(&[]).finds(&[unread]);
    list(&format!("{{ git = 'file://{folder}', rev = 'gone' }}"));
    consumer
        .check(&[])
        .exits(2)
        .says("cannot fetch the producer");
    consumer.write("Cargo.toml", &manifest);

    let against = |folder: &Path| {
        consumer
            .check(&["--producer", folder.to_str().unwrap()])
            .exits(2)
    };
    against(&producer.root.join("missing")).says("there is no folder");
    against(&producer.root.join("src")).says("holds no schema");
    edit(
        &producer,
        "schemas/Refunded/v1.json",
        r#""format": 1"#,
        r#""format": 9"#,
    );
    against(&producer.root.join("schemas")).says("format");
}

#[test]
fn a_safe_edit_that_breaks_a_listed_consumer_is_blocked() {
    let (producer, consumer) = (
        Project::new("lenient-producer"),
        Project::new("strict-consumer"),
    );
    consumer.release(
        "EVENT #[outbox(decode_only)] #[serde(deny_unknown_fields)] pub struct Paid { id: String }",
    );
    let listed = format!("[strict]\nschemas = '{}'", consumer.root.display());
    producer.write("schemas/consumers.toml", &listed);
    producer.release("EVENT pub struct Paid { #[outbox(key)] id: String }");
    let added = producer
        .propose("EVENT pub struct Paid { #[outbox(key)] id: String, note: Option<String> }");
    assert_eq!(
        added.finds(&["breaking consumer-broken"]).findings()[0]["consumers"][0]["name"],
        "strict"
    );
    producer.write("schemas/consumers.toml", "[strict]\nschemas = 'elsewhere'");
    producer
        .check(&[])
        .exits(2)
        .says("there is no folder elsewhere");
}

#[test]
fn an_event_without_fields_or_key_evolves_like_any_other() {
    let project = Project::new("unit-event");
    project.release("EVENT\n#[outbox(unordered)]\npub struct DayClosed;");
    let source = |field| format!("EVENT\n#[outbox(unordered)]\npub struct DayClosed {{ {field} }}");
    project.propose(&source("note: Option<String>")).finds(&[]);
    project.git(&["checkout", "--", "schemas"]);
    project
        .propose(&source("day: u8"))
        .finds(&["breaking required-field-added"]);
    project.git(&["checkout", "--", "schemas"]);
    project.run(&["bump", "DayClosed"]).says("day");
    assert!(project.read("src/lib.rs").contains("upcast_from"));
}
