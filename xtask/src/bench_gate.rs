//! Times `cargo outbox diff` on 500 contracts, every one of them edited.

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
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        let start = Instant::now();
        let output = Command::new(&tool)
            .current_dir(&folder)
            .args(["diff", "old", "new"])
            .output()
            .map_err(|error| error.to_string())?;
        times.push(start.elapsed());
        if !String::from_utf8_lossy(&output.stdout)
            .contains(&format!("Blocked, {} breaking findings", CONTRACTS / 10))
        {
            return Err(format!("the gate gave another verdict: {output:?}"));
        }
    }
    times.sort();
    println!(
        "{CONTRACTS} edited contracts: {:.0?}, the median of {ROUNDS} runs",
        times[ROUNDS / 2]
    );
    Ok(())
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
