"""Validates events against the committed schemas. It needs the package jsonschema.

    outbox relay --to stdout | python3 consumer.py schemas
"""

import json
import pathlib
import sys

import jsonschema


def reader(schema):
    """A file describes what is written today. Earlier payloads of a version fit the schema of what is read."""
    reads = schema.pop("x-outbox").get("reads", {})
    for pointer in [*reads.get("remove", []), *reads.get("set", {})]:
        *parents, name = [part.replace("~1", "/").replace("~0", "~") for part in pointer.split("/")[1:]]
        place = schema
        for parent in parents:
            place = place[int(parent) if isinstance(place, list) else parent]
        if pointer in reads.get("set", {}):
            place[name] = reads["set"][pointer]
        else:
            del place[name]
    return jsonschema.Draft202012Validator(schema)


schemas = [json.loads(path.read_bytes()) for path in pathlib.Path(sys.argv[1]).glob("*/v*.json")]
readers = {(schema["x-outbox"]["name"], schema["x-outbox"]["version"]): reader(schema) for schema in schemas}

for line in sys.stdin.buffer:
    event = json.loads(line)
    name, version = event["type"], event["dataversion"]
    if all(name != known for known, _ in readers):
        continue
    if (name, version) not in readers:
        sys.exit(f"{name} v{version} is newer than these schemas: update them, and read the event again")
    if error := next(readers[name, version].iter_errors(event["data"]), None):
        sys.exit(f"the event {event['id']} does not fit its schema at {error.json_path}")
    print(f"{name} v{version} for {event['partitionkey']}")
