"""Reading someone else's chunks into a stream."""

import asyncio
import contextlib
import inspect
import json
from collections.abc import AsyncIterable, Iterable, Mapping, Sequence
from typing import Any

from . import _native
from ._errors import Invalid

_END = object()

# With a schema of their own, OpenAI's helpers raise these in place of the last event.
_FINISH_REASONS = {
    "LengthFinishReasonError": "length",
    "ContentFilterFinishReasonError": "content_filter",
}


class Chunks:
    """Text, bytes or an SDK's events, which are read as the stream needs them."""

    failure: Exception | None = None

    def __init__(self, source: Any) -> None:
        if isinstance(source, str | bytes | Mapping) or hasattr(source, "model_dump_json"):
            source = [source]
        if not isinstance(source, Iterable | AsyncIterable):
            hint = "; await it first" if inspect.isawaitable(source) else ""
            raise TypeError(f"a {type(source).__name__} is no stream of chunks{hint}")
        self._source: Any = source
        self._chunks: Any = None
        self._has_envelopes = self._is_closed = False
        self._loop: asyncio.AbstractEventLoop | None = None
        # The task that is waiting for a chunk, and whether `close` has cancelled it.
        self._reader: Any = None
        self._has_cancelled = False

    def require_sync(self) -> None:
        if not isinstance(self._source, Iterable):
            raise TypeError("the source is async: use `async for`, or `await finish_async()`")

    def step(self, live: _native.Live) -> tuple[str, Any] | None:
        """The next step, or `None` after reading one more chunk."""
        step = live.poll(None)
        if step is None:
            try:
                chunk = self._next()
            except Exception as error:
                self._fail(live, error)
            else:
                self._push(live, chunk)
        return step

    async def step_async(self, live: _native.Live) -> tuple[str, Any] | None:
        if isinstance(self._source, Sequence):
            return self.step(live)
        step = live.poll(None)
        if step is None:
            self._loop, self._reader = asyncio.get_running_loop(), asyncio.current_task()
            try:
                chunk = await self._next_async()
            except asyncio.CancelledError:
                # Python 3.10 does not count cancellations.
                if not self._has_cancelled or getattr(self._reader, "uncancel", int)():
                    raise
            except Exception as error:
                self._fail(live, error)
            else:
                self._push(live, chunk)
            finally:
                self._reader = None
                if self._has_cancelled:
                    self._close_source()
        return step

    def _next(self) -> Any:
        if self._chunks is None:
            self._chunks = iter(self._source)
        try:
            return next(self._chunks, _END)
        finally:
            # While it blocked this thread, no other could close it.
            if self._is_closed:
                self._close_source()

    async def _next_async(self) -> Any:
        if self._chunks is None and isinstance(self._source, AsyncIterable):
            self._chunks = aiter(self._source)
        if hasattr(self._chunks, "__anext__"):
            return await anext(self._chunks, _END)
        return await asyncio.to_thread(self._next)

    def _fail(self, live: _native.Live, error: Any) -> None:
        self.failure, name = error, type(error).__name__
        if name in _FINISH_REASONS:
            choice = {"index": 0, "delta": {}, "finish_reason": _FINISH_REASONS[name]}
            live.push_event(json.dumps({"choices": [choice]}))
            live.end(None)
        elif name != "ValidationError" or not hasattr(error, "errors"):
            live.end(f"{name}: {ascii(str(error))[1:-1]}")
        elif error.errors()[0]["type"] == "json_invalid":
            # The SDK gave up on JSON that stops short, before it told why.
            live.end(None)
        else:
            raise Invalid("the SDK refused the reply; give the schema to jsondrip alone") from error

    def _push(self, live: _native.Live, chunk: Any) -> None:
        if isinstance(chunk, str | bytes):
            live.push(chunk)
        elif chunk is _END:
            live.end(None)
        elif isinstance(chunk, bytearray | memoryview):
            live.push(bytes(chunk))
        elif isinstance(chunk, Mapping):
            live.push_event(json.dumps(dict(chunk)))
        elif hasattr(chunk, "model_dump_json"):
            self._push_event(live, chunk)
        elif chunk is not None:
            raise TypeError(f"a chunk is text, bytes or an SDK's event, not {type(chunk).__name__}")

    def _push_event(self, live: _native.Live, event: Any) -> None:
        """Gives the event back its JSON, so that the core's decoders read it."""
        # OpenAI's helper wraps each real event, and adds others that repeat it.
        if getattr(event, "type", None) == "chunk":
            event, self._has_envelopes = event.chunk, True
        elif self._has_envelopes:
            return
        # Helpers add all of the reply so far to each event.
        text = event.model_dump_json(
            by_alias=True, exclude_unset=True, exclude={"snapshot"}, warnings=False
        )
        live.push_event(text)

    def close(self) -> "asyncio.Future[Any] | None":
        """Closes the source, from any thread. An async one closes in the task that this gives."""
        self._is_closed = True
        if self._loop and self._loop is not _running_loop():
            with contextlib.suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self.close)
        elif self._reader:
            self._has_cancelled = self._reader.cancel()
        else:
            return self._close_source()
        return None

    def _close_source(self) -> "asyncio.Future[Any] | None":
        close = getattr(self._source, "aclose", None) or getattr(self._source, "close", None)
        try:
            closing = close and close()
        except ValueError:
            # It is a generator that another thread is running.
            return None
        if not inspect.isawaitable(closing):
            return None
        if not _running_loop():
            getattr(closing, "close", int)()
            return None
        task = asyncio.ensure_future(closing)
        _closings.add(task)
        task.add_done_callback(_closings.discard)
        return task


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


# An event loop holds its tasks only weakly.
_closings: set["asyncio.Future[Any]"] = set()
