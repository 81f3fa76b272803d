"""From pydantic's core schema to the layouts by which partial values are built.

A partial value runs none of the user's validators or constructors, since they expect whole data.
"""

import collections
import contextlib
import functools
import json
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from pydantic_core import SchemaValidator, to_jsonable_python

from ._errors import Usage
from ._native import Layout

Core: TypeAlias = Mapping[str, Any]

ANY, HIDDEN = 0, 1

_PLAIN = {"any", "none", "str", "int", "float", "bool"}
_COLLECTIONS: dict[str, Callable[[Any], Any] | None] = {
    "list": None,
    "generator": None,
    "set": lambda items: _hashable(items),
    "frozenset": lambda items: frozenset(_hashable(items)),
    "deque": collections.deque,
}
# The key of the one schema that each of these wraps.
_WRAPPERS = {
    "default": "schema",
    "nullable": "schema",
    "custom-error": "schema",
    "json-or-python": "json_schema",
    "function-before": "schema",
    "function-after": "schema",
    "function-wrap": "schema",
}


class Layouts:
    def __init__(self) -> None:
        self.all = [Layout.plain("any"), Layout.plain("none")]
        self._definitions: dict[str, Core] = {}
        # What each layout was made from, with the settings of the model around it.
        self._sources: dict[int, tuple[Core, Any]] = {}
        self._by_ref: dict[str, int] = {}
        # For following a path: a layout's other names, its members by key, and its items.
        self._same: dict[int, list[int]] = {}
        self._members: dict[int, tuple[dict[str, int], int]] = {}
        self._items: dict[int, int] = {}
        self._converted: dict[int, Core] = {}
        self.keys: dict[str, set[str]] = {}
        """The keys that each field's name stands for."""

    def add(self, schema: Core, config: Any) -> int:
        """The index of the layout for `schema`."""
        if schema["type"] == "definitions":
            self._definitions.update((each["ref"], each) for each in schema["definitions"])
            return self.add(schema["schema"], config)
        if schema["type"] == "definition-ref":
            ref = schema["schema_ref"]
            if ref not in self._by_ref:
                self._by_ref[ref] = len(self.all)
                self.add(self._definitions[ref], config)
            return self._by_ref[ref]
        index = len(self.all)
        self.all.append(Layout.plain("none"))
        self._sources[index] = (schema, config)
        self.all[index] = self._layout(index, schema, config)
        return index

    def validator(self, index: int) -> SchemaValidator:
        return self._validator(*self._sources.get(index, ({"type": "any"}, None)))

    def item_at(self, root: int, path: str) -> int | None:
        """The layout of the items of the list at a JSON Pointer, if there is just one."""
        places = self._resolved({root})
        for step in path.split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~")
            records = [self._members[place] for place in places if place in self._members]
            below = {fields.get(key, rest) for fields, rest in records}
            below |= {self._items[place] for place in places & self._items.keys() if key.isdigit()}
            places = self._resolved(below)
        items = {self._items[place] for place in places & self._items.keys()}
        return items.pop() if len(items) == 1 else None

    def _resolved(self, places: set[int]) -> set[int]:
        more = places.union(*(self._same.get(place, ()) for place in places))
        return places if more == places else self._resolved(more)

    def _validator(self, schema: Core, config: Any) -> SchemaValidator:
        whole: Any = schema
        if self._definitions:
            if schema.get("ref") in self._definitions:
                whole = {"type": "definition-ref", "schema_ref": schema["ref"]}
            definitions = list(self._definitions.values())
            whole = {"type": "definitions", "schema": whole, "definitions": definitions}
        return SchemaValidator(whole, config)

    def _layout(self, index: int, schema: Core, config: Any) -> Layout:
        kind, config = schema["type"], schema.get("config", config)

        def inner(*schemas: Core) -> list[int]:
            self._same[index] = [self.add(each, config) for each in schemas]
            return self._same[index]

        if kind in _PLAIN:
            return Layout.plain(kind)
        if kind in _WRAPPERS and not _is_pydantics_own(schema):
            wrapped = schema[_WRAPPERS[kind]]
            if kind in ("function-before", "function-wrap"):
                return Layout.intercepted(inner(wrapped)[0])
            if wrapped["type"] in ("definitions", "definition-ref"):
                return Layout.union(inner(wrapped))
            return self._layout(index, wrapped, config)
        if kind in ("literal", "enum"):
            members = schema["expected" if kind == "literal" else "members"]
            return Layout.members([(_json(member), member) for member in members])
        if kind in ("union", "tagged-union"):
            choices = schema["choices"]
            choices = choices.values() if isinstance(choices, dict) else choices
            unlabelled = (each[0] if isinstance(each, tuple) else each for each in choices)
            return self._union(inner(*{id(each): each for each in unlabelled}.values()), config)
        if kind in _COLLECTIONS:
            item = self.add(schema.get("items_schema", {"type": "any"}), config)
            return self._list(index, [], item, _COLLECTIONS[kind])
        if kind == "tuple":
            items = [self.add(each, config) for each in schema["items_schema"]]
            rest = schema.get("variadic_item_index")
            if rest is None:
                return self._list(index, items, HIDDEN, functools.partial(_padded, len(items)))
            return self._list(index, items[:rest], items[rest], tuple)
        if kind in ("dict", "ordered-dict"):
            return self._map(index, schema, config)
        if kind in ("model-fields", "typed-dict", "dataclass-args"):
            return self._record(index, schema, config)
        if kind == "model":
            [fields] = inner(schema["schema"])
            if schema.get("custom_init"):
                fields = self._append(Layout.intercepted(fields))
            return _model(fields, schema, config)
        if kind == "dataclass":
            make = functools.partial(_instance, schema["cls"])
            return Layout.made(inner(schema["schema"])[0], make)
        self._converted[index] = schema
        return self._whole(schema, config)

    def _append(self, layout: Layout) -> int:
        self.all.append(layout)
        return len(self.all) - 1

    def _whole(self, schema: Core, config: Any) -> Layout:
        convert = functools.partial(_or_none, self._validator(schema, config).validate_json)
        return Layout.converted(convert, schema["type"] == "decimal", _has_decimal(schema))

    def _union(self, choices: list[int], config: Any) -> Layout:
        """Only pydantic can tell a date from a UUID, so such choices become one."""
        whole = [self._converted[each] for each in choices if each in self._converted]
        if len(whole) < 2:
            return Layout.union(choices)
        joined = self._append(self._whole({"type": "union", "choices": whole}, config))
        return Layout.union([*(each for each in choices if each not in self._converted), joined])

    def _list(
        self, index: int, prefix: list[int], rest: int, make: Callable[[Any], Any] | None
    ) -> Layout:
        if not prefix:
            self._items[index] = rest
        if make is None:
            return Layout.items(prefix, rest)
        return Layout.made(self._append(Layout.items(prefix, rest)), make)

    def _map(self, index: int, schema: Core, config: Any) -> Layout:
        keys = schema.get("keys_schema", {"type": "any"})
        values = self.add(schema.get("values_schema", {"type": "any"}), config)
        self._members[index] = ({}, values)
        while keys["type"] in _WRAPPERS and not _is_pydantics_own(keys):
            keys = keys[_WRAPPERS[keys["type"]]]
        if keys["type"] in ("str", "any"):
            return Layout.record([], [], values, None)
        convert = functools.partial(_or_none, self._validator(keys, config).validate_strings)
        return Layout.record([], [], values, convert)

    def _record(self, index: int, schema: Core, config: Any) -> Layout:
        listed = schema["fields"]
        named = listed if isinstance(listed, dict) else {each["name"]: each for each in listed}
        named = {name: field for name, field in named.items() if not field.get("init_only")}
        fields = [
            (_key(name, field), name, self.add(field["schema"], config))
            for name, field in named.items()
        ]
        self._members[index] = ({key: layout for key, _, layout in fields}, HIDDEN)
        for key, name, _ in fields:
            self.keys.setdefault(name, set()).add(key)
        required = [
            _key(name, field)
            for name, field in named.items()
            if field.get("required", True) and not _has_default(field["schema"])
        ]
        rest = HIDDEN
        if _keeps_extras(schema, config) and schema["type"] != "dataclass-args":
            rest = self.add(schema.get("extras_schema") or {"type": "any"}, config)
        return Layout.record(fields, required, rest, None)


def _has_default(schema: Core) -> bool:
    kind = schema["type"]
    return kind == "default" or (kind in _WRAPPERS and _has_default(schema[_WRAPPERS[kind]]))


def _has_decimal(part: Any) -> bool:
    if isinstance(part, dict):
        return part.get("type") == "decimal" or any(map(_has_decimal, part.values()))
    return isinstance(part, list | tuple) and any(map(_has_decimal, part))


def _is_pydantics_own(schema: Core) -> bool:
    """Whether its function is what makes the type, as for a URL or a secret, and not the user's."""
    function = schema.get("function", {}).get("function")
    return str(getattr(function, "__module__", "")).partition(".")[0] == "pydantic"


def _keeps_extras(schema: Core, config: Any) -> bool:
    behaviour = schema.get("extra_behavior") or (config or {}).get("extra_fields_behavior")
    return behaviour == "allow"


def _key(name: str, field: Core) -> str:
    """The key that pydantic's JSON Schema has for a field."""
    alias = field.get("validation_alias", name)
    if isinstance(alias, str):
        return alias
    keys = (path[0] for path in alias if isinstance(path, list) and len(path) == 1)
    key = next(keys, name if _has_default(field["schema"]) else None)
    if key is None:
        raise Usage(f"JSON Schema cannot say where the field {name!r} is: its alias is a path")
    return str(key)


def _json(member: Any) -> str:
    return json.dumps(to_jsonable_python(member), ensure_ascii=False)


def _or_none(validate: Callable[[Any], Any], text: str) -> Any:
    try:
        return validate(text)
    except Exception:
        # If it is more than a wrong value, validating the answer will raise it again.
        return None


def _hashable(items: list[Any]) -> set[Any]:
    """An unfinished item may have no hash yet."""
    kept = set()
    for item in items:
        with contextlib.suppress(Exception):
            kept.add(item)
    return kept


def _padded(length: int, items: list[Any]) -> tuple[Any, ...]:
    return (*items, *[None] * length)[:length]


def _instance(kind: type, attributes: Mapping[str, Any]) -> Any:
    instance: object = object.__new__(kind)
    for name, value in attributes.items():
        object.__setattr__(instance, name, value)
    return instance


def _model(inner: int, schema: Core, config: Any) -> Layout:
    model, is_root = schema["cls"], schema.get("root_model", False)
    keeps_extras, private = _keeps_extras(schema, config), model.__private_attributes__
    if not (is_root or keeps_extras or private):
        return Layout.model(inner, model)
    names = set(model.model_fields)

    def make(value: Any) -> Any:
        given = {"root": value} if is_root else value
        extras = {key: each for key, each in given.items() if key not in names}
        attributes = {
            "__dict__": {key: each for key, each in given.items() if key in names},
            "__pydantic_fields_set__": {key for key, each in given.items() if each is not None},
            "__pydantic_extra__": extras if keeps_extras else None,
            "__pydantic_private__": dict.fromkeys(private) or None,
        }
        if is_root:
            # A root model has these two on its class.
            del attributes["__pydantic_extra__"]
            if not private:
                del attributes["__pydantic_private__"]
        return _instance(model, attributes)

    return Layout.made(inner, make)
