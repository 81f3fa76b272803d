"""What a stream can tell."""

import enum
from dataclasses import dataclass
from functools import cached_property
from typing import Final, Generic, Literal, TypeAlias, TypeVar

from . import _native
from ._errors import Error
from ._records import Answer

T = TypeVar("T")


class Partial(Generic[T]):
    """The value has changed."""

    __match_args__ = ("value",)

    def __init__(self, builder: _native.Builder, snapshot: _native.Snapshot) -> None:
        self._builder, self._snapshot = builder, snapshot

    @cached_property
    def value(self) -> T:
        """The value at this moment. It is built when it is first read."""
        value: T = self._builder.build(self._snapshot)
        return value

    def __repr__(self) -> str:
        return f"Partial({self.value!r})"


@dataclass(frozen=True, slots=True)
class Reasoning:
    """More of the model's reasoning."""

    text: str


@dataclass(frozen=True, slots=True)
class Retry:
    """The reply so far is void, and the model is being asked again."""

    attempt: int
    error: Error


@dataclass(frozen=True, slots=True)
class FollowUp:
    """The value so far stands, and the model is being asked for some places in it."""

    kind: Literal["mend", "continue"]
    places: list[str]
    attempt: int
    error: Error


@dataclass(frozen=True)
class Done(Generic[T]):
    """The answer, which is the last event. A failure is raised."""

    answer: Answer[T]


Event: TypeAlias = Partial[T] | Reasoning | Retry | FollowUp | Done[T]


class Reset(enum.Enum):
    RESET = "reset"


RESET: Final = Reset.RESET
"""Among items: forget those so far, since a retry has replaced their list."""
