"""Waiting for a request that the native module makes."""

import asyncio
import contextlib
import itertools
import os
import threading
from typing import Any

from . import _native


class Connection:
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
