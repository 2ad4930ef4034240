//! Times `cargo outbox diff` on 500 contracts, every one of them edited, and each export of them.

use std::fs;
use std::process::Command;
use std::time::Instant;

use serde_json::{Value, json};

const CONTRACTS: usize = 500;
const ROUNDS: usize = 7;

pub fn run() -> Result<(), String> {
    let tool = crate::build_release("cargo-outbox", "cargo-outbox")?;
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    for (side, index) in ["old", "new"]
        .into_iter()
        .flat_map(|side| (0..CONTRACTS).map(move |index| (side, index)))
    {
        let event = folder.path().join(format!("{side}/Event{index}"));
        let text = format!("{:#}", contract(index, side == "new"));
        fs::create_dir_all(&event)
            .and_then(|()| fs::write(event.join("v1.json"), text))
            .map_err(|error| error.to_string())?;
    }
    let time = |arguments: &[&str], says: &str| {
        let mut times = Vec::new();
        for _ in 0..ROUNDS {
            let _ = fs::remove_dir_all(folder.path().join("out"));
            let start = Instant::now();
            let output = Command::new(&tool)
                .current_dir(&folder)
                .args(arguments)
                .output();
            times.push(start.elapsed());
            let output = output.map_err(|error| error.to_string())?;
            if !String::from_utf8_lossy(&output.stdout).contains(says) {
                return Err(format!("the tool gave another answer: {output:?}"));
            }
        }
        times.sort();
        let (task, median) = (arguments.join(" "), times[ROUNDS / 2]);
        println!("{task}, on {CONTRACTS} contracts: {median:.0?}, the median of {ROUNDS} runs");
        Ok(())
    };
    time(&["diff", "old", "new"], "Blocked, 1 breaking finding.")?;
    ["typescript", "python", "json-schema", "asyncapi", "html"]
        .into_iter()
        .try_for_each(|to| {
            time(
                &["export", "--to", to, "--schemas=new", "--out=out"],
                "wrote",
            )
        })
}

/// Twenty fields, a list of structs and a tagged enum. The edit adds a field, and in one of ten narrows another.
fn contract(index: usize, edited: bool) -> Value {
    let object = |fields: Value| json!({"type": "object", "required": fields.as_object().map(|fields| fields.keys().collect::<Vec<_>>()), "properties": fields});
    let integer = |format| json!({"type": "integer", "format": format, "minimum": 0});
    let mut fields: Value = (0..18)
        .map(|n| {
            (
                format!("field{n}"),
                if n % 2 == 0 {
                    json!({"type": "string"})
                } else {
                    integer("uint32")
                },
            )
        })
        .collect();
    fields["lines"] = json!({"type": "array", "items": {"$ref": "#/$defs/Line"}});
    fields["payment"] = json!({"$ref": "#/$defs/Payment"});
    let quantity = integer(if edited && index.is_multiple_of(10) {
        "uint16"
    } else {
        "uint32"
    });
    let variant = |name| {
        object(json!({"kind": {"type": "string", "const": name}, "reference": {"type": "string"}}))
    };
    let mut schema = object(fields);
    schema["$defs"] = json!({
        "Line": object(json!({"sku": {"type": "string", "format": "uuid"}, "quantity": quantity})),
        "Payment": {"oneOf": (["Card", "Cash", "Invoice", "Voucher"].map(variant))},
    });
    if edited {
        schema["properties"]["note"] = json!({"type": ["string", "null"]});
    }
    schema["x-outbox"] = json!({"format": 1, "name": format!("Event{index}"), "version": 1, "aggregate": "order", "key": ["/field0"]});
    schema
}
