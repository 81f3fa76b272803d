"""A reply, or a run of attempts, as ever richer partial values."""

import asyncio
import contextlib
import functools
import weakref
from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Iterable,
    Iterator,
    Sequence,
)
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from . import _native
from ._chunks import Chunks
from ._connection import Connection
from ._errors import Error, Usage
from ._events import RESET, Done, Event, FollowUp, Partial, Reasoning, Retry
from ._records import Answer, answer_of
from ._schema import Check, Schema, Validate, compiled

if TYPE_CHECKING:
    from typing_extensions import Self

T = TypeVar("T")
V = TypeVar("V")

_SKIP: Any = object()


class Stream(Generic[T]):
    """Partial values, for `for` or `async for`. They are not validated, so end with `finish`.

    A reply that fails raises at the end of the loop. Ctrl-C, cancellation, `close` and dropping
    the stream each close its connection.
    """

    def __init__(
        self,
        start: Callable[[Validate | None], _native.Live],
        source: Chunks | Connection,
        schema: Schema[T],
        checks: Sequence[Check[T]],
        context: Any,
    ) -> None:
        self._validators: list[Validate] = []
        self._live = start(self._lent(schema._validator(checks, context)))
        self._source, self._schema, self._context = source, schema, context
        self._builder = _native.Builder(schema._native)
        self._view: str | None = None
        self._answer: Answer[T] | None = None
        self._failure: Exception | None = None
        self._has_ended = False
        self._closing: asyncio.Future[Any] | None = None
        self._unwatch: Callable[[], Any] | None = None

    def _lent(self, validate: Validate | None) -> Validate | None:
        """The collector cannot see into native objects, and a check may lead back here."""
        if validate is None:
            return None
        self._validators.append(validate)
        return weakref.proxy(validate)

    def __iter__(self) -> Iterator[T]:
        return iter(self._partials())

    def __aiter__(self) -> AsyncIterator[T]:
        return aiter(self._partials())

    def _partials(self) -> "View[T]":
        self._show("events")
        build = self._builder.build

        def pick(name: str, given: Any) -> Any:
            # There is no value while a union is undecided, or a draft has been taken back.
            value = build(given) if name == "partial" else None
            return _SKIP if value is None else value

        return View(self, pick)

    def events(self) -> "View[Event[T]]":
        """Partials, reasoning, retries, follow-ups and the answer, as they happen."""
        self._show("events")

        def pick(name: str, given: Any) -> Any:
            if name == "partial":
                return Partial(self._builder, given)
            if name == "reasoning":
                return Reasoning(given)
            if name == "end":
                return Done(self._outcome())
            kind, attempt, places, error = given
            return (
                Retry(attempt, error) if kind == "retry" else FollowUp(kind, places, attempt, error)
            )

        return View(self, pick)

    def items(self, path: str = "") -> "View[Any]":
        """Each item of the list at a JSON Pointer, validated, as soon as it closes.

        A bad item holds back those after it until it is mended, so there is never a gap.
        `RESET` takes back the items so far.
        """
        kind = self._schema._type
        layout, validate = kind.items(path, self._context) if kind else (None, None)
        self._show("items")
        self._live.show_items(path, layout, self._lent(validate))
        bad: list[Error] = []
        given_count = 0

        def pick(name: str, given: Any) -> Any:
            nonlocal given_count
            if name == "bad_item":
                bad.append(given)
            elif name == "item" and not bad:
                given_count += 1
                return given
            elif name == "reset":
                bad.clear()
                had_items, given_count = given_count > 0, 0
                return RESET if had_items else _SKIP
            elif name == "end" and bad and self._answer is not None:
                raise bad[0]
            return _SKIP

        return View(self, pick)

    def sse(self) -> "View[bytes]":
        """The whole stream as a `text/event-stream` body for the JavaScript client.

        It holds no prompt, key or provider's message. An `Error` is its last event, and is
        raised only by `finish`.
        """
        self._show("sse")
        self._live.show_sse()
        return View(self, lambda name, given: given if name == "sse" else _SKIP, raises=False)

    def finish(self) -> Answer[T]:
        """Reads on to the end, and gives the validated answer."""
        if not self._has_ended:
            for _ in self._rest():
                pass
        return self._outcome()

    async def finish_async(self) -> Answer[T]:
        """As `finish`, without blocking the event loop."""
        async for _ in self._rest():
            pass
        return self._outcome()

    def _rest(self) -> "View[None]":
        self._view = self._view or "events"
        return View(self, lambda name, given: _SKIP)

    def close(self) -> None:
        """Gives the reply up, and closes its connection."""
        if not self._has_ended:
            self._end(Usage("the stream was closed before its end"))

    async def aclose(self) -> None:
        """As `close`, and waits for an async source to close."""
        self.close()
        if self._closing:
            await asyncio.wait([self._closing])

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    async def __aenter__(self) -> "Self":
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()

    def _show(self, view: str) -> None:
        if self._view is not None and (self._view, view) != ("events", "events"):
            raise Usage("a stream can be read in only one way")
        self._view = view

    def _conclude(self) -> None:
        try:
            self._answer = answer_of(*self._live.outcome())
        except Error as error:
            error.__cause__ = self._source.failure
            self._end(error)
        else:
            self._end(None)

    def _end(self, failure: Exception | None) -> None:
        self._has_ended, self._failure = True, failure
        # If another thread is inside a check, it closes when that returns.
        with contextlib.suppress(RuntimeError):
            self._live.close()
        if self._unwatch:
            self._unwatch()
        # After a whole reply the source is its owner's, who may still ask it for its totals.
        if failure:
            self._closing = self._source.close()

    def _interrupt(self, error: BaseException) -> None:
        if isinstance(error, Exception) and not self._has_ended:
            self._end(error)
        self.close()

    def _watch_task(self) -> None:
        """Closes the stream if this task is cancelled, even while the loop's body is waiting."""
        task, own = asyncio.current_task(), weakref.ref(self)
        if task is None or self._unwatch:
            return

        def on_end(task: "asyncio.Task[Any]") -> None:
            if task.cancelled() and (stream := own()):
                stream.close()

        task.add_done_callback(on_end)
        self._unwatch = weakref.finalize(self, _unwatch, weakref.ref(task), on_end)

    def _outcome(self) -> Answer[T]:
        if self._answer is None:
            raise self._failure or Usage("the stream has not ended")
        return self._answer


def _unwatch(task: "weakref.ref[asyncio.Task[Any]]", callback: Callable[[Any], None]) -> None:
    if running := task():
        running.remove_done_callback(callback)


class _AsyncSteps(Generic[V]):
    """Closes the stream when a timeout in the body of its loop drops it, but not at a `break`."""

    def __init__(self, stream: Stream[Any], steps: AsyncIterator[V]) -> None:
        self._stream, self._steps = stream, steps
        with contextlib.suppress(RuntimeError):
            self._task: Any = asyncio.current_task()

    def __aiter__(self) -> "Self":
        return self

    def __anext__(self) -> Awaitable[V]:
        return self._steps.__anext__()

    def __del__(self) -> None:
        # There may be no loop, and Python 3.10 cannot tell.
        with contextlib.suppress(RuntimeError, AttributeError):
            if self._task.cancelling() and self._task is asyncio.current_task():
                self._stream.close()


class View(Generic[V]):
    """One way to read a `Stream`, for `for` or `async for`."""

    def __init__(self, stream: Stream[Any], pick: Callable[[str, Any], V], raises: bool = True):
        self._stream, self._pick, self._raises = stream, pick, raises

    def __iter__(self) -> Iterator[V]:
        if not self._stream._has_ended:
            self._stream._source.require_sync()
        return self._read()

    def _read(self) -> Iterator[V]:
        stream = self._stream
        live, next_step = stream._live, stream._source.step
        while not stream._has_ended:
            try:
                step = next_step(live)
                if step is None or (value := self._take(step)) is _SKIP:
                    continue
            except BaseException as error:
                stream._interrupt(error)
                raise
            yield value
        live.close()
        if self._raises:
            stream._outcome()

    def __aiter__(self) -> AsyncIterator[V]:
        return _AsyncSteps(self._stream, self._read_async())

    async def _read_async(self) -> AsyncIterator[V]:
        stream = self._stream
        live, next_step = stream._live, stream._source.step_async
        stream._watch_task()
        while not stream._has_ended:
            try:
                step = await next_step(live)
                if step is None or (value := self._take(step)) is _SKIP:
                    continue
            except BaseException as error:
                stream._interrupt(error)
                await stream.aclose()
                raise
            yield value
        live.close()
        await stream.aclose()
        if self._raises:
            stream._outcome()

    def _take(self, step: tuple[str, Any]) -> V:
        if step[0] == "end":
            self._stream._conclude()
        return self._pick(*step)

    def close(self) -> None:
        """Closes the stream. WSGI servers call this when the browser has gone."""
        self._stream.close()

    async def aclose(self) -> None:
        await self._stream.aclose()


@overload
def stream(
    source: Iterable[Any] | AsyncIterable[Any],
    schema: type[T] | Schema[T],
    *,
    checks: Sequence[Check[T]] = ...,
    context: Any = ...,
) -> Stream[T]: ...
@overload
def stream(
    source: Iterable[Any] | AsyncIterable[Any],
    schema: object = ...,
    *,
    checks: Sequence[Check[Any]] = ...,
    context: Any = ...,
) -> Stream[Any]: ...
def stream(
    source: Iterable[Any] | AsyncIterable[Any],
    schema: object = None,
    *,
    checks: Sequence[Check[Any]] = (),
    context: Any = None,
) -> Stream[Any]:
    """Follows a reply that someone else asked for.

    `source` gives pieces of text, the bytes of text or of a provider's response, or the events of
    the openai or anthropic SDK. `context` goes to pydantic's validators.
    """
    own = compiled(schema)
    start = functools.partial(_native.Live, own._native)
    return Stream(start, Chunks(source), own, checks, context)
