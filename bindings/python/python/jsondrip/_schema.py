"""Schemas, from a JSON Schema or a type."""

import functools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import GenericAlias
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar, overload

from . import _native
from ._errors import Usage
from ._records import Problem

if TYPE_CHECKING:
    from ._pydantic import Type

T = TypeVar("T")

Check: TypeAlias = Callable[[T], str | Problem | Iterable[str | Problem] | None]
Validate: TypeAlias = Callable[[Any], Any]


class Schema(Generic[T]):
    """A compiled schema, with the rules for reading by it.

    `definition` is any type that pydantic takes, a JSON Schema as a dict or as text, or `None` for
    any JSON. Every function takes those directly too; this is for the settings.

    - `strict` takes standard JSON alone: no prose, repairs or coercions.
    - `no_extra_keys` forbids properties that the schema does not declare.
    - `parse_float` makes a number with a fraction from its digits, as in `json.loads`. With a type,
      its own fields decide that.
    """

    @overload
    def __init__(
        self, definition: type[T], *, strict: bool = ..., no_extra_keys: bool = ...
    ) -> None: ...
    @overload
    def __init__(
        self: "Schema[Any]",
        definition: object = ...,
        *,
        strict: bool = ...,
        no_extra_keys: bool = ...,
        parse_float: Callable[[str], Any] | None = ...,
    ) -> None: ...
    def __init__(
        self,
        definition: object = None,
        *,
        strict: bool = False,
        no_extra_keys: bool = False,
        parse_float: Callable[[str], Any] | None = None,
    ) -> None:
        text = _json_text(definition)
        self._type = kind = None if text is not None else _type_of(definition)
        if kind and parse_float:
            raise Usage("parse_float is not for a type; declare its fields as Decimal")
        self._native = _native.Schema(
            kind.json_schema if kind else text or "",
            kind.layouts.all if kind else [],
            kind.root if kind else None,
            self._validator(),
            strict=strict,
            no_extra_keys=no_extra_keys,
            parse_float=parse_float,
        )

    def _validator(self, checks: Sequence[Check[T]] = (), context: Any = None) -> Validate | None:
        """What the native module calls with a whole, valid answer."""
        first = self._type.validator(context) if self._type else None
        return functools.partial(_checked, first, checks) if checks else first


def _checked(first: Validate | None, checks: Sequence[Check[Any]], given: Any) -> Any:
    value = first(given) if first else given
    found: list[tuple[str, str]] = []
    for check in checks:
        verdict: Any = check(value)
        verdict = [verdict] if isinstance(verdict, str | Problem) else verdict
        if not isinstance(verdict, Iterable | None):
            raise TypeError(f"a check returns None, a message or Problems, not {verdict!r}")
        found += [
            (each.path, each.message) if isinstance(each, Problem) else ("", each)
            for each in verdict or ()
        ]
    if found:
        raise _native.Rejected(found)
    return value


def _json_text(definition: object) -> str | None:
    """`None` unless it is a JSON Schema."""
    if definition is None:
        return "true"
    if isinstance(definition, str):
        return definition
    if not isinstance(definition, Mapping | bool):
        return None
    try:
        return json.dumps(dict(definition) if isinstance(definition, Mapping) else definition)
    except (TypeError, ValueError, RecursionError) as error:
        raise Usage(f"the schema is not JSON: {error}") from None


def _type_of(definition: object) -> "Type":
    try:
        from ._pydantic import Type
    except ImportError as error:
        raise Usage(
            "a type as a schema needs pydantic 2: pip install 'jsondrip[pydantic]'"
        ) from error
    return Type(definition)


@functools.lru_cache(maxsize=256)
def _cached(definition: object, spelling: str) -> Schema[Any]:
    return Schema(definition)


_ANY_JSON = Schema()


def compiled(definition: object) -> Schema[Any]:
    """`definition` as a `Schema`. The last ones are kept."""
    if definition is None:
        return _ANY_JSON
    if not isinstance(definition, GenericAlias) and isinstance(definition, (type, str, bool)):
        return _cached(definition, "")
    if isinstance(definition, Schema):
        return definition
    if isinstance(definition, Mapping):
        return _cached(_json_text(definition), "")
    try:
        hash(definition)
    except TypeError:
        return Schema(definition)
    # `int | float` equals `float | int`, but reads differently.
    return _cached(definition, repr(definition) if hasattr(definition, "__args__") else "")
