"""Answers each line of standard input with what the module `events` makes of it."""

import json
import sys
import traceback

import events
import pydantic_core

for line in sys.stdin.buffer:
    asked = json.loads(line)
    try:
        if "headers" in asked:
            read = events.read_envelope([(name, bytes(value)) for name, value in asked["headers"]])
        else:
            read = events.decode(asked["type"], asked["version"], asked["payload"].encode()).data
        answer = {"read": pydantic_core.to_jsonable_python(read, by_alias=True)}
    except events.DecodeError as error:
        answer = {"error": type(error).__name__, "path": getattr(error, "path", ""), "message": traceback.format_exc()}
    print(json.dumps(answer))
