"""Answers, and the records of how they came about."""

import json
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Problem:
    """One thing that is wrong with a reply."""

    path: str
    """A JSON Pointer; empty for the reply as a whole."""
    message: str
    """An instruction that a model can follow."""
    kind: str = "check"


@dataclass(frozen=True, slots=True)
class Repair:
    """A repair of syntax, at a line and column, or a coercion, at a JSON Pointer."""

    kind: str
    path: str | None = None
    line: int | None = None
    column: int | None = None


@dataclass(frozen=True, slots=True)
class Tokens:
    """As the provider counted them. A count that never arrived is `None`."""

    input: int | None = None
    cached: int | None = None
    cache_written: int | None = None
    output: int | None = None
    reasoning: int | None = None


@dataclass(frozen=True, slots=True)
class Attempt:
    """One reply, and what became of it."""

    text: str
    reasoning: str
    finish: str
    usage: Tokens
    error: str | None
    problems: list[Problem]
    follow_up: Literal["mend", "continue"] | None
    places: list[str]
    mode: str | None
    model: str | None
    request_id: str | None


@dataclass(frozen=True)
class Answer(Generic[T]):
    """An accepted value."""

    value: T
    usage: Tokens
    """The sum over every reply. A total is `None` if that of any reply is."""
    known_usage: Tokens = field(repr=False)
    """The sum of the counts that did arrive."""
    attempts: list[Attempt] = field(repr=False)
    repairs: list[Repair] = field(repr=False)


def problems_in(details: dict[str, Any]) -> list[Problem]:
    return [Problem(**problem) for problem in details["problems"]]


def run_in(details: dict[str, Any]) -> dict[str, Any]:
    """What an answer and an error both have, from the native module's report."""
    attempts = [
        Attempt(**{**each, "usage": Tokens(**each["usage"]), "problems": problems_in(each)})
        for each in details["attempts"]
    ]
    return {
        "usage": Tokens(**details["usage"]),
        "known_usage": Tokens(**details["known_usage"]),
        "attempts": attempts,
    }


def answer_of(value: T, report: str) -> Answer[T]:
    details = json.loads(report)
    repairs = [
        Repair(each["kind"], each.get("path"), each.get("line"), each.get("column"))
        for each in details["repairs"]
    ]
    return Answer(value, repairs=repairs, **run_in(details))
