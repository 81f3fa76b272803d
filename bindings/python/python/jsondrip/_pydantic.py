"""A type's JSON Schema and validators, from pydantic."""

import json
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import pydantic
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import ErrorDetails, to_jsonable_python

from . import _native
from ._errors import Usage
from ._layouts import Layouts


class _JsonSchema(GenerateJsonSchema):
    """Leaves to pydantic what JSON Schema judges more narrowly, such as a time with no zone."""

    def url_schema(self, schema: Any) -> dict[str, Any]:
        return {**super().url_schema(schema), "format": "url"}

    def timedelta_schema(self, schema: Any) -> dict[str, Any]:
        own = super().timedelta_schema(schema)
        return {**own, "format": "iso-duration"} if "format" in own else own

    def str_schema(self, schema: Any) -> dict[str, Any]:
        own = super().str_schema(schema)
        # JSON Schema's patterns have no flags, and their words are ASCII.
        has_flags = getattr(schema.get("pattern"), "flags", 0) & ~re.UNICODE
        if has_flags or re.search(r"\\[wWbB]|\(\?[a-zA-Z]", own.get("pattern", "")):
            own["format"] = f"match of the regular expression {own.pop('pattern')}"
        return own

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
        text = json.dumps(schema, default=to_jsonable_python)
        self.json_schema = json.dumps(json.loads(text, parse_constant=str))
        self.layouts = Layouts()
        self.root = self.layouts.add(self._adapter.core_schema, None)

    def validator(self, context: Any) -> Callable[[str], Any]:
        return self._validator(self._adapter.validator, context)

    def items(self, path: str, context: Any) -> tuple[int, Callable[[str], Any]]:
        """The layout and the validator of the items of the list at a JSON Pointer."""
        item = self.layouts.item_at(self.root, path)
        if item is None:
            raise Usage(f"the type has no one kind of list at {path!r}")
        return item, self._validator(self.layouts.validator(item), context)

    def _validator(self, validator: Any, context: Any) -> Callable[[str], Any]:
        def validate(text: str) -> Any:
            try:
                return validator.validate_json(text, context=context)
            except pydantic.ValidationError as error:
                value = json.loads(text, parse_int=Decimal)
                keys = self.layouts.keys
                found = ((_place(each, value, keys), _message(each)) for each in error.errors())
                raise _native.Rejected(list(dict.fromkeys(found))) from None

        return validate


def _place(error: ErrorDetails, value: Any, keys: Mapping[str, set[str]]) -> str:
    """The JSON Pointer of an error.

    Its location also names the branches of unions, and a branch may have the name of a key. So
    each name may be a step or not, and the way that ends at the error's input is the right one.
    """
    is_missing = error["type"] == "missing"
    steps = error["loc"][:-1] if is_missing else error["loc"]
    places, newest = {"": value}, {}
    for step in steps:
        names = {str(step), *keys.get(str(step), ())}
        newest = {
            _joined(path, name): parent[name] if isinstance(parent, dict) else parent[int(name)]
            for path, parent in places.items()
            for name in names
            if (isinstance(parent, dict) and name in parent)
            or (isinstance(parent, list) and isinstance(step, int) and 0 <= step < len(parent))
        }
        places = newest if newest and isinstance(step, int) else places | newest

    def rank(path: str) -> tuple[bool, bool, int]:
        return (places[path] == error["input"]) is True, path in newest, path.count("/")

    path = max(places, key=rank)
    return _joined(path, str(error["loc"][-1])) if is_missing and error["loc"] else path


def _joined(path: str, key: str) -> str:
    return path + "/" + key.replace("~", "~0").replace("/", "~1")


def _message(error: ErrorDetails) -> str:
    """A validator's own words, without pydantic's prefix."""
    own = error.get("ctx", {}).get("error")
    is_own = error["type"] in ("value_error", "assertion_error")
    return str(own) if is_own and own and str(own) else error["msg"]
