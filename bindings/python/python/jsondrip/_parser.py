"""Reading one reply that you have, or that you push in."""

from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from . import _native
from ._schema import Schema, compiled

T = TypeVar("T")


@overload
def loads(text: str | bytes, schema: type[T] | Schema[T]) -> T: ...
@overload
def loads(text: str | bytes, schema: object = None) -> Any: ...
def loads(text: str | bytes, schema: object = None) -> Any:
    """Finds, repairs and validates the answer in a whole reply, or raises an `Error`."""
    return compiled(schema)._native.read(text)


@overload
def parse_partial(text: str | bytes, schema: type[T] | Schema[T]) -> T | None: ...
@overload
def parse_partial(text: str | bytes, schema: object = None) -> Any: ...
def parse_partial(text: str | bytes, schema: object = None) -> Any:
    """The value so far in a reply that may be cut off anywhere. It is not validated.

    To follow a stream, keep a `Parser`: calling this at each token reads everything again.
    """
    return _native.Builder(compiled(schema)._native).cut_off(text)


class Parser(_native.Parser, Generic[T]):
    """Reads a reply as it arrives: `push` each piece, read `value` at any time, then `finish`."""

    __slots__ = ()

    @overload
    def __new__(cls, schema: type[T] | Schema[T]) -> "Parser[T]": ...
    @overload
    def __new__(cls, schema: object = None) -> "Parser[Any]": ...
    def __new__(cls, schema: object = None) -> "Parser[Any]":
        return super().__new__(cls, compiled(schema)._native)

    if TYPE_CHECKING:

        @property
        def value(self) -> T | None: ...
        def finish(self) -> T: ...
