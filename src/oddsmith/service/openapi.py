"""The service as an OpenAPI document."""

from contextlib import suppress
from typing import Any

import pyarrow as pa

from oddsmith.errors import OddsmithError
from oddsmith.report.summary import title
from oddsmith.service.records import Scorer
from oddsmith.version import __version__

_MOST_LISTED = 200


def openapi(scorer: Scorer, has_token: bool) -> dict[str, Any]:
    model, fields = scorer.model, dict[str, Any]()
    for name, own in scorer.inputs.items():
        kind = "number" if own.kind == "number" and not own.dates else "string"
        fields[name] = {"type": [kind, "null"], "title": model.label_of(name)}
        if words := list(own.notation.words):
            fields[name] |= {"type": ["number", "string", "null"], "examples": words}
        if own.shares and len(own.levels) <= _MOST_LISTED:
            fields[name]["examples"] = [level for level in own.levels if level is not None]
    answers = {each.name: {"type": [_type_of(each.type), "null"]} for each in scorer.columns}
    refusals = {
        "400": "The body is not JSON.",
        "401": "The token is wrong.",
        "413": "The body is too large, or has too many records.",
        "503": "Too many requests are waiting.",
    }
    predict: dict[str, Any] = {
        "summary": "Score a record or a list. One that cannot be scored gets a problem.",
        "requestBody": {"required": True, "content": _one_or_many("Record", scorer)},
        "responses": {
            "200": {
                "description": "In the shape of the request.",
                "content": _one_or_many("Answer", scorer),
            }
        }
        | {status: {"description": text} for status, text in refusals.items()},
        "security": [{"token": []}] if has_token else [],
    }
    with suppress(OddsmithError):
        if scorer.mail_filter:
            predict["requestBody"]["content"]["message/rfc822"] = {}
    health = {"responses": {"200": {"description": "A model is being served."}}}
    return {
        "openapi": "3.1.0",
        "info": {"title": title(model), "version": __version__},
        "paths": {"/predict": {"post": predict}, "/health": {"get": health}},
        "components": {
            "schemas": {
                "Record": {
                    "type": "object",
                    "properties": fields,
                    "required": list(scorer.required),
                },
                "Answer": {"type": "object", "properties": answers},
            },
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _one_or_many(name: str, scorer: Scorer) -> dict[str, Any]:
    one = {"$ref": f"#/components/schemas/{name}"}
    many = {"type": "array", "items": one, "maxItems": scorer.limits.records}
    return {"application/json": {"schema": {"oneOf": [one, many]}}}


def _type_of(kind: Any) -> str:
    is_number = pa.types.is_floating(kind) or pa.types.is_integer(kind)
    return "boolean" if pa.types.is_boolean(kind) else "number" if is_number else "string"
