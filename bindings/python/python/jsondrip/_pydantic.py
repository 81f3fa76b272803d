"""A type's JSON Schema and validators, from pydantic."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import pydantic
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import ErrorDetails

from . import _native
from ._errors import Usage
from ._layouts import Layouts


class _JsonSchema(GenerateJsonSchema):
    """JSON Schema's `date-time` and `time` need a zone, and Python's do not."""

    def datetime_schema(self, schema: Any) -> dict[str, Any]:
        return {"type": "string", "format": _zoned(schema, "date-time")}

    def time_schema(self, schema: Any) -> dict[str, Any]:
        return {"type": "string", "format": _zoned(schema, "time")}


def _zoned(schema: Mapping[str, Any], name: str) -> str:
    return {None: "iso-", "naive": "partial-"}.get(schema.get("tz_constraint"), "") + name


class Type:
    def __init__(self, definition: Any) -> None:
        try:
            is_adapter = isinstance(definition, pydantic.TypeAdapter)
            self._adapter = definition if is_adapter else pydantic.TypeAdapter(definition)
            schema = self._adapter.json_schema(schema_generator=_JsonSchema)
        except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation) as error:
            raise Usage(f"{definition!r} cannot be a schema: {error}") from error
        # JSON has no infinity, which a default may be.
        self.json_schema = json.dumps(json.loads(json.dumps(schema), parse_constant=str))
        self.layouts = Layouts()
        self.root = self.layouts.add(self._adapter.core_schema, None)

    def validator(self, context: Any) -> Callable[[str], Any]:
        return _validator(self._adapter.validator, context)

    def items(self, path: str, context: Any) -> tuple[int, Callable[[str], Any]]:
        """The layout and the validator of the items of the list at a JSON Pointer."""
        item = self.layouts.item_at(self.root, path)
        if item is None:
            raise Usage(f"the type has no one kind of list at {path!r}")
        return item, _validator(self.layouts.validator(item), context)


def _validator(validator: Any, context: Any) -> Callable[[str], Any]:
    def validate(text: str) -> Any:
        try:
            return validator.validate_json(text, context=context)
        except pydantic.ValidationError as error:
            value = json.loads(text, parse_int=str)
            found = ((_place(each, value), _message(each)) for each in error.errors())
            raise _native.Rejected(list(dict.fromkeys(found))) from None

    return validate


def _place(error: ErrorDetails, value: Any) -> str:
    """The JSON Pointer of an error. Its location also names the branches of unions."""
    path = ""
    for index, step in enumerate(error["loc"], 1):
        is_last = index == len(error["loc"])
        if isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        elif isinstance(value, dict) and str(step) in value:
            # A branch may have the name of a key, but what follows a key is inside its value.
            is_leaf = not isinstance(value[str(step)], dict | list)
            if is_leaf and not is_last and error["loc"][index] in value:
                continue
            value = value[str(step)]
        elif not (is_last and error["type"] == "missing"):
            continue
        path += "/" + str(step).replace("~", "~0").replace("/", "~1")
    return path


def _message(error: ErrorDetails) -> str:
    """A validator's own words, without pydantic's prefix."""
    own = error.get("ctx", {}).get("error")
    is_own = error["type"] in ("value_error", "assertion_error")
    return str(own) if is_own and own and str(own) else error["msg"]
