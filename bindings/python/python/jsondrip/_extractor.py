"""Asking a model, and asking again until the answer is right."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Generic, Literal, TypeAlias, TypedDict, TypeVar, cast

from . import _native
from ._errors import Usage
from ._native import Part
from ._records import Answer
from ._schema import Check, Schema, compiled
from ._sources import Connection
from ._stream import Stream

T = TypeVar("T")

Piece: TypeAlias = str | bytes | os.PathLike[str] | Part
"""Text, or an image or a PDF as bytes, a path or a `Part`."""


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: Piece | Sequence[Piece]


Prompt: TypeAlias = Piece | Sequence[Piece] | Sequence[Message]


class Extractor(Generic[T]):
    """Asks a model for a value, validates it, and has what is wrong mended or written again.

    `provider` is a name that `jsondrip ask --provider` takes, such as `openai-chat`, `anthropic`
    or `ollama`, and its key comes from its usual variable. Times are in seconds. A setting left at
    `None` has the default of the Rust crate. Threads and tasks may share one extractor.

    A check takes the value, and returns `None`, or what is wrong: a message for the model, a
    `Problem` with its place, or several. pydantic's validators run first.
    """

    def __init__(
        self,
        schema: type[T] | Schema[T] | Any = None,
        *,
        provider: str,
        model: str,
        base_url: str | None = None,
        api_key: str | None = None,
        region: str | None = None,
        project: str | None = None,
        headers: Mapping[str, str] | None = None,
        body_fields: Mapping[str, Any] | None = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
        context_tokens: int | None = None,
        reasoning_effort: Literal["off", "low", "medium", "high", "max"] | None = None,
        system: str | None = None,
        checks: Sequence[Check[T]] = (),
        mode: Literal["auto", "native", "json", "tool", "prompt"] = "auto",
        attempts: int | None = None,
        mend: bool = True,
        continuations: int | None = None,
        network_retries: int | None = None,
        idle_timeout: float | None = None,
        deadline: float | None = None,
    ) -> None:
        settings = dict(locals())
        del settings["self"]
        settings["headers"] = list((headers or {}).items())
        settings["body_fields"] = [(k, json.dumps(v)) for k, v in (body_fields or {}).items()]
        self._schema: Schema[T] = compiled(schema)
        self._checks, self._settings = tuple(checks), settings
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
        validate = self._schema._validator((*self._checks, *checks), context)
        live = self._extractor().stream(_messages(prompt), validate)
        return Stream(live, Connection(), self._schema, context)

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
