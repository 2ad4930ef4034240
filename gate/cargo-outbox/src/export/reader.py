"""Reads events, with pydantic 2."""

from __future__ import annotations

import dataclasses
import datetime as _datetime
import decimal as _decimal
import re
import typing as t
import urllib.parse
import uuid as _uuid
from collections import abc

import pydantic as p
import pydantic_core

_Name = t.TypeVar("_Name", bound=str)
_Version = t.TypeVar("_Version", bound=int)
_Data = t.TypeVar("_Data")


class DecodeError(ValueError):
    """Why a message cannot be read. Of the payload, its message holds only a path, which may have map keys."""


class UnknownType(DecodeError):
    """No event has this name. Skip it."""


class NewerVersion(DecodeError):
    """The version is newer than this file. Keep the message, export again and deploy."""


class RetiredVersion(DecodeError):
    """The version is no longer in the contracts."""


class MalformedEnvelope(DecodeError):
    """The headers are not those of an event."""


class MalformedPayload(DecodeError):
    """The payload does not fit its contract."""

    path: str = ""
    """A JSON Pointer to the place."""


@dataclasses.dataclass(frozen=True)
class Decoded(t.Generic[_Name, _Version, _Data]):
    """An event in the newest version that its message holds and this file knows."""

    type: _Name
    version: _Version
    data: _Data


@dataclasses.dataclass(frozen=True)
class Envelope:
    """What a message's headers say of its event."""

    id: str
    """The same in every delivery: claim it in the inbox."""
    type: str
    version: int
    aggregate: str
    key: str
    time: str
    """When it occurred, in RFC 3339."""
    headers: dict[str, str] = dataclasses.field(repr=False)
    """The other headers, with their names in lower case."""


def read_envelope(
    headers: abc.Mapping[str, object] | abc.Iterable[tuple[str, object]] | None,
) -> Envelope:
    """Takes a mapping or pairs. A value is text, bytes, or an attribute of SQS or SNS."""
    attributes: dict[str, str] = {}
    others: dict[str, str] = {}
    for spelling, value in dict(headers or ()).items():
        name = spelling.lower()
        if isinstance(value, dict):
            value = value.get("StringValue") or value.get("stringValue") or value.get("Value", "")
        text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        if name.startswith("ce_"):
            attributes[name[3:]] = text
        elif name.startswith("ce-"):
            attributes[name[3:]] = urllib.parse.unquote(text)
        else:
            others[name] = text
    try:
        others |= {name.lower(): str(value) for name, value in pydantic_core.from_json(attributes.get("headers", "{}")).items()}
    except (ValueError, AttributeError):
        raise MalformedEnvelope("the message's CloudEvents attribute headers is no JSON object: check that a relay sent it") from None
    trace = {name: attributes[name] for name in ("traceparent", "tracestate") if name in attributes}

    def attribute(name: str, form: str = "(?s).*") -> str:
        if name in attributes and re.fullmatch(form, attributes[name]):
            return attributes[name]
        raise MalformedEnvelope(f"the message has no valid CloudEvents attribute {name}: pass all of its headers")

    return Envelope(
        id=attribute("id", "(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").lower(),
        type=attribute("type"),
        version=int(attribute("dataversion", "[0-9]{1,10}")),
        aggregate=attributes.get("subject", ""),
        key=attribute("partitionkey"),
        time=attribute("time"),
        headers=trace | others,
    )


def read_sqs(attributes: abc.Mapping[str, object] | None, body: str) -> tuple[Envelope, str]:
    """Gives a message's envelope and payload. It may have come through SNS, with or without raw message delivery."""
    if "ce-id" not in (attributes or {}):
        try:
            notification = pydantic_core.from_json(body)
            attributes, body = dict(notification["MessageAttributes"]), notification["Message"]
        except (ValueError, KeyError, TypeError):
            pass  # It is no event, which the next line says.
    return read_envelope(attributes), body


class Timestamp(_datetime.datetime):
    """A `datetime` that also keeps nanoseconds. Arithmetic and comparisons go by its microseconds."""

    nanosecond: int = 0
    """From 0 to 999, beyond the microseconds."""

    @classmethod
    def parse(cls, text: str) -> Timestamp:
        """Reads RFC 3339."""
        time = cls.fromisoformat(re.sub(" ?(Z|UTC)$", "+00:00", text.upper()))
        if beyond := re.search("[.,][0-9]{6}([0-9]{1,3})", text):
            time.nanosecond = int(beyond[1].ljust(3, "0"))
        return time

    def __str__(self) -> str:
        """As RFC 3339, with every digit."""
        text = self.isoformat(timespec="microseconds")
        fraction = re.sub("(000)+$", "", f"{text[20:26]}{self.nanosecond:03}")
        return text[:19] + (fraction and f".{fraction}") + text[26:].replace("+00:00", "Z")

    def __reduce_ex__(self, protocol: t.SupportsIndex) -> tuple[t.Any, ...]:
        return Timestamp.parse, (str(self),)


@dataclasses.dataclass(frozen=True)
class _Parsed:
    """Gives text of one form as an instance of `kind`, and writes that as text again."""

    kind: type[_uuid.UUID | _decimal.Decimal | _datetime.date]
    parse: abc.Callable[[str], object]
    pattern: str

    def __get_pydantic_core_schema__(self, source: t.Any, handler: p.GetCoreSchemaHandler) -> t.Any:
        core = pydantic_core.core_schema
        write = core.plain_serializer_function_ser_schema(self.write, when_used="json")
        return core.no_info_plain_validator_function(self.read, serialization=write)

    def read(self, value: object) -> object:
        if isinstance(value, self.kind):
            return value
        text = repr(value) if self.kind is _decimal.Decimal and type(value) in (int, float) else value
        try:
            if isinstance(text, str) and re.fullmatch(self.pattern, text):
                return self.parse(text)
        except (ValueError, ArithmeticError):
            pass
        raise pydantic_core.PydanticCustomError("not_meant", "expected what a {kind} can hold", {"kind": self.kind.__name__})

    def write(self, value: object) -> str:
        if not isinstance(value, self.kind):
            raise pydantic_core.PydanticSerializationUnexpectedValue(f"expected a {self.kind.__name__}")
        return format(value, "f") if isinstance(value, _decimal.Decimal) else str(value)


class _Model(p.BaseModel):
    model_config = p.ConfigDict(defer_build=True, protected_namespaces=(), serialize_by_alias=True, validate_default=True)


class _InOrder:
    """The first member of a union that takes a value reads it, as with serde."""

    def __get_pydantic_core_schema__(self, source: t.Any, handler: p.GetCoreSchemaHandler) -> t.Any:
        schema: t.Any = handler(source)
        return {**schema, "mode": "left_to_right"} if schema["type"] == "union" else schema


_U8 = t.Annotated[int, p.Field(strict=True, ge=0, lt=2**8)]
_U16 = t.Annotated[int, p.Field(strict=True, ge=0, lt=2**16)]
_U32 = t.Annotated[int, p.Field(strict=True, ge=0, lt=2**32)]
_U64 = t.Annotated[int, p.Field(strict=True, ge=0, lt=2**64)]
_I8 = t.Annotated[int, p.Field(strict=True, ge=-(2**7), lt=2**7)]
_I16 = t.Annotated[int, p.Field(strict=True, ge=-(2**15), lt=2**15)]
_I32 = t.Annotated[int, p.Field(strict=True, ge=-(2**31), lt=2**31)]
_I64 = t.Annotated[int, p.Field(strict=True, ge=-(2**63), lt=2**63)]


def _only(is_meant: abc.Callable[[t.Any], bool], problem: str = "unknown variant") -> p.BeforeValidator:
    def check(value: object) -> object:
        if not is_meant(value):
            raise pydantic_core.PydanticCustomError("not_meant", problem)
        return value

    return p.BeforeValidator(check)


def _has(*names: str) -> p.BeforeValidator:
    return _only(lambda value: isinstance(value, dict) and any(name in value for name in names))


def _is(field: str, *names: str) -> p.BeforeValidator:
    return _only(lambda value: isinstance(value, dict) and value.get(field) in names)


def _is_not(field: str, *names: str) -> p.BeforeValidator:
    return _only(lambda value: isinstance(value, dict) and value.get(field) not in names)


def _exactly(kind: type) -> p.BeforeValidator:
    return _only(lambda value: type(value) is kind)


_NONZERO = _only(lambda value: value != 0, "expected no zero")
_KEY = p.BeforeValidator(lambda key: int(key) if re.fullmatch("-?[0-9]{1,40}", key) else key)
_NOT_NULL = _only(lambda value: value is not None, "expected no null")


def _spelt(names: dict[str, str], other: str | None = None) -> p.BeforeValidator:
    return p.BeforeValidator(lambda value: names.get(value, other) if isinstance(value, str) else value)


def _json(text: str) -> abc.Callable[[], t.Any]:
    return lambda: pydantic_core.from_json(text)


_adapters: dict[tuple[str, int], p.TypeAdapter[t.Any]] = {}


def _read(events: dict[str, dict[int, t.Any]], name: str, version: int, payload: bytes | str) -> t.Any:
    event = f"{name!r} v{version}"
    if name not in events:
        raise UnknownType(f"{event} is not among these events: skip it, or export again")
    if version > max(events[name]):
        raise NewerVersion(f"{event} is newer than this reader: export again, and deploy")
    try:
        value = pydantic_core.from_json(payload, allow_inf_nan=False)
        # A payload may carry newer forms of its event, by their versions.
        forms = value.get("$outbox") if isinstance(value, dict) else None
        if isinstance(forms, dict) and (newer := [one for one in events[name] if one > version and str(one) in forms]):
            version, value = max(newer), forms[str(max(newer))]
        if version not in events[name]:
            raise RetiredVersion(f"{event} is no longer in the contracts: read it with an earlier export")
        if (name, version) not in _adapters:
            _adapters[name, version] = p.TypeAdapter(events[name][version])
        return Decoded(name, version, _adapters[name, version].validate_python(value))
    except RetiredVersion:
        raise
    except p.ValidationError as refusal:
        places = [(_steps(value, error), error["msg"]) for error in refusal.errors()]
        steps, problem = max(places, key=lambda place: len(place[0]))
    except (ValueError, TypeError):
        steps, problem = [], "it is not JSON"
    # Out here it has no cause, which would show the payload.
    path = "".join("/" + step.replace("~", "~0").replace("/", "~1") for step in steps)
    malformed = MalformedPayload(f"{event} is malformed at {path!r}: {problem}; check its producer")
    malformed.path = path
    raise malformed


def _steps(value: t.Any, error: pydantic_core.ErrorDetails) -> list[str]:
    """An error's place also names the branches of unions, which are left out here."""
    steps = []
    is_missing = error["type"] == "missing"
    for step in error["loc"][: -1 if is_missing else None]:
        if step in value if isinstance(value, dict) else isinstance(value, list) and isinstance(step, int):
            steps.append(str(step))
            value = value[step]
    return [*steps, str(error["loc"][-1])] if is_missing else steps
