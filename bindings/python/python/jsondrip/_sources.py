"""Where a stream's input comes from: our own connection, or someone else's chunks."""

import asyncio
import contextlib
import inspect
import itertools
import json
import os
import threading
from collections.abc import AsyncIterable, Iterable, Mapping, Sequence
from typing import Any

from . import _native

_END = object()


class Connection:
    """A request that the native module makes. It only has to be waited for."""

    failure: Exception | None = None

    def __init__(self) -> None:
        self.token = next(_tokens)

    def require_sync(self) -> None:
        pass

    def step(self, live: _native.Live) -> tuple[str, Any] | None:
        """The next step, or `None` after a wait for it."""
        step = live.poll(None)
        if step is None:
            _native.park()
        return step

    async def step_async(self, live: _native.Live) -> tuple[str, Any] | None:
        # It is in place before the poll, since the wake may come at once.
        woken = _sleepers[self.token] = asyncio.get_running_loop().create_future()
        try:
            step = live.poll(self.token)
            if step is None:
                _start_waker()
                await woken
            return step
        finally:
            _sleepers.pop(self.token, None)

    def close(self) -> "asyncio.Future[Any] | None":
        _wake(self.token)
        return None


_tokens = itertools.count()
_sleepers: dict[int, "asyncio.Future[None]"] = {}
_wakers: dict[int, threading.Thread] = {}


def _start_waker() -> None:
    """Starts this process's thread that wakes tasks. A thread of Rust's could abort at exit."""
    if os.getpid() not in _wakers:
        thread = threading.Thread(target=_wake_forever, name="jsondrip", daemon=True)
        if _wakers.setdefault(os.getpid(), thread) is thread:
            thread.start()


def _wake_forever() -> None:
    while True:
        for token in _native.next_woken():
            _wake(token)


def _wake(token: int) -> None:
    if woken := _sleepers.pop(token, None):
        # Its loop may have been closed.
        with contextlib.suppress(RuntimeError):
            woken.get_loop().call_soon_threadsafe(_resolve, woken)


def _resolve(woken: "asyncio.Future[None]") -> None:
    if not woken.done():
        woken.set_result(None)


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
        self._has_envelopes = False

    def require_sync(self) -> None:
        if not isinstance(self._source, Iterable):
            raise TypeError("the source is async: use `async for`, or `await finish_async()`")

    def step(self, live: _native.Live) -> tuple[str, Any] | None:
        """The next step, or `None` after reading one more chunk."""
        step = live.poll(None)
        if step is None:
            try:
                if self._chunks is None:
                    self._chunks = iter(self._source)
                chunk = next(self._chunks, _END)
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
            try:
                chunk = await self._next_async()
            except Exception as error:
                self._fail(live, error)
            else:
                self._push(live, chunk)
        return step

    async def _next_async(self) -> Any:
        if self._chunks is None:
            is_async = isinstance(self._source, AsyncIterable)
            self._chunks = aiter(self._source) if is_async else iter(self._source)
        if hasattr(self._chunks, "__anext__"):
            return await anext(self._chunks, _END)
        return await asyncio.to_thread(next, self._chunks, _END)

    def _fail(self, live: _native.Live, error: Exception) -> None:
        self.failure = error
        live.end(f"{type(error).__name__}: {ascii(str(error))[1:-1]}")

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
        """Closes the source. An async one closes in the task that this gives."""
        close = getattr(self._source, "aclose", None) or getattr(self._source, "close", None)
        try:
            closing = close and close()
        except ValueError:
            # It is a generator that another thread is running.
            return None
        if not inspect.isawaitable(closing):
            return None
        task = asyncio.ensure_future(closing, loop=asyncio.get_running_loop())
        _closings.add(task)
        task.add_done_callback(_closings.discard)
        return task


# An event loop holds its tasks only weakly.
_closings: set["asyncio.Future[Any]"] = set()
