"""Holds an exchange to one of Google's published discovery documents."""

import functools
import json
import re

from googleapiclient.discovery_cache import get_static_doc

_TYPES = {"string": str, "boolean": bool, "integer": int, "number": int | float, "any": object}


@functools.cache
def _api(name):
    document = json.loads(get_static_doc(name, "v1"))

    def methods(resource):
        yield from resource.get("methods", {}).values()
        for each in resource.get("resources", {}).values():
            yield from methods(each)

    return document, list(methods(document))


def check(name, exchange):
    document, methods = _api(name)

    def serves(method):
        path = document["servicePath"] + method.get("flatPath", method["path"])
        pattern = re.sub(r"\{\w+\}", "[^/:]+", path.replace("{object}", ".+"))
        return method["httpMethod"] == exchange.method and re.fullmatch(
            f"/(upload/|download/)?{pattern}", exchange.path
        )

    (method,) = filter(serves, methods)
    assert {key.lstrip("$") for key in exchange.query} <= {
        *method["parameters"],
        *document["parameters"],
    }

    def fits(value, schema):
        schema = document["schemas"][schema["$ref"]] if "$ref" in schema else schema
        if schema["type"] == "array":
            for item in value:
                fits(item, schema["items"])
        elif schema["type"] == "object":
            for key, item in value.items():
                fits(item, schema.get("additionalProperties") or schema["properties"][key])
        else:
            assert isinstance(value, _TYPES[schema["type"]]), (value, schema)
            assert value in schema.get("enum", [value])

    if exchange.sent:
        fits(exchange.sent, method["request"])
    if exchange.reply and exchange.status == 200:
        fits(exchange.reply, method["response"])
