"""Asking a model, and asking again until the answer is right."""

import json
import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    Literal,
    TypeAlias,
    TypedDict,
    TypeVar,
    cast,
    overload,
)

from . import _native
from ._connection import Connection
from ._errors import Usage
from ._native import Part
from ._records import Answer
from ._schema import Check, Schema, compiled
from ._stream import Stream

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")

Piece: TypeAlias = str | bytes | os.PathLike[str] | Part
"""Text, or an image or a PDF as bytes, a path or a `Part`."""


Message: TypeAlias = Mapping[str, Any]
"""A `role`, which is `system`, `user` or `assistant`, and a `content` of one or more pieces."""

Prompt: TypeAlias = Piece | Sequence[Piece | Message]


class Settings(TypedDict, total=False):
    base_url: str | None
    api_key: str | None
    region: str | None
    project: str | None
    headers: Mapping[str, str]
    body_fields: Mapping[str, Any]
    temperature: float | None
    max_tokens: int | None
    context_tokens: int | None
    reasoning_effort: Literal["off", "low", "medium", "high", "max"] | None
    system: str | None
    mode: Literal["auto", "native", "json", "tool", "prompt"]
    attempts: int
    mend: bool
    continuations: int
    network_retries: int
    idle_timeout: float
    deadline: float | None


class Extractor(Generic[T]):
    """Asks a model for a value, validates it, and has what is wrong mended or written again.

    `provider` is a name that `jsondrip ask --provider` takes, such as `openai-chat`, `anthropic`
    or `ollama`, and its key comes from its usual variable. Times are in seconds. A setting that
    is left out has the default of the Rust crate. Threads and tasks may share one extractor.

    A check takes the value, and returns `None`, or what is wrong: a message for the model, a
    `Problem` with its place, or several. pydantic's validators run first.
    """

    @overload
    def __init__(
        self,
        schema: type[T] | Schema[T],
        *,
        provider: str,
        model: str,
        checks: Sequence[Check[T]] = (),
        **settings: "Unpack[Settings]",
    ) -> None: ...
    @overload
    def __init__(
        self: "Extractor[Any]",
        schema: object = None,
        *,
        provider: str,
        model: str,
        checks: Sequence[Check[Any]] = (),
        **settings: "Unpack[Settings]",
    ) -> None: ...
    def __init__(
        self,
        schema: object = None,
        *,
        provider: str,
        model: str,
        checks: Sequence[Check[Any]] = (),
        **settings: "Unpack[Settings]",
    ) -> None:
        if unknown := settings.keys() - Settings.__optional_keys__:
            raise TypeError(f"an Extractor has no setting {min(unknown)!r}")
        fields = settings.get("body_fields") or {}
        self._settings = {
            **dict.fromkeys(Settings.__optional_keys__),
            **{"provider": provider, "model": model, "mode": "auto", "mend": True, **settings},
            "headers": list((settings.get("headers") or {}).items()),
            "body_fields": [(name, json.dumps(value)) for name, value in fields.items()],
        }
        self._schema: Schema[T] = compiled(schema)
        self._checks = tuple(checks)
        self._by_process: dict[int, _native.Extractor] = {}
        self._extractor()

    def _extractor(self) -> _native.Extractor:
        # A child process cannot use its parent's connections.
        process = os.getpid()
        if process not in self._by_process:
            self._by_process[process] = _native.Extractor(self._schema._native, self._settings)
        return self._by_process[process]

    def stream(
        self, prompt: Prompt, *, checks: Sequence[Check[T]] = (), context: Any = None
    ) -> Stream[T]:
        """Asks, and gives the partial values of every attempt. Nothing is sent until it is read.

        `checks` run after the extractor's own, and `context` goes to pydantic's validators.
        """
        start = partial(self._extractor().stream, _messages(prompt))
        return Stream(start, Connection(), self._schema, (*self._checks, *checks), context)

    def ask(
        self, prompt: Prompt, *, checks: Sequence[Check[T]] = (), context: Any = None
    ) -> Answer[T]:
        """Asks, and gives the validated answer, or raises an `Error` that holds every attempt."""
        return self.stream(prompt, checks=checks, context=context).finish()

    async def ask_async(
        self, prompt: Prompt, *, checks: Sequence[Check[T]] = (), context: Any = None
    ) -> Answer[T]:
        """As `ask`, without blocking the event loop."""
        return await self.stream(prompt, checks=checks, context=context).finish_async()


def _messages(prompt: Prompt) -> list[tuple[str, list[Part]]]:
    if not (_is_list(prompt) and any(isinstance(each, Mapping) for each in cast(Any, prompt))):
        return [("user", _parts(prompt))]
    messages = cast(Sequence[Message], prompt)
    if not all(isinstance(each, Mapping) and {*each} == {"role", "content"} for each in messages):
        raise Usage("each message is a dict of `role` and `content`, and nothing else")
    return [(each["role"], _parts(each["content"])) for each in messages]


def _is_list(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def _parts(content: Any) -> list[Part]:
    return [_part(each) for each in (content if _is_list(content) else [content])]


def _part(piece: object) -> Part:
    if isinstance(piece, Part):
        return piece
    if isinstance(piece, str):
        return Part.text(piece)
    if isinstance(piece, bytes):
        return Part.data(piece)
    if isinstance(piece, os.PathLike):
        return Part.file(piece)
    raise TypeError(f"a prompt holds text, bytes, paths and Parts, not {type(piece).__name__}")
