"""Structured output from language models: live partial values, validation and retries."""

from ._errors import (
    Ambiguous,
    Deadline,
    Error,
    Invalid,
    Limit,
    NoJson,
    Provider,
    Refused,
    Truncated,
    Usage,
)
from ._events import RESET, Done, Event, FollowUp, Partial, Reasoning, Retry
from ._extractor import Extractor, Message, Prompt
from ._native import VERSION as __version__
from ._native import Part
from ._parser import Parser, loads, parse_partial
from ._records import Answer, Attempt, Problem, Repair, Tokens
from ._schema import Schema
from ._stream import Stream, View, stream

__all__ = [
    "RESET",
    "Ambiguous",
    "Answer",
    "Attempt",
    "Deadline",
    "Done",
    "Error",
    "Event",
    "Extractor",
    "FollowUp",
    "Invalid",
    "Limit",
    "Message",
    "NoJson",
    "Parser",
    "Part",
    "Partial",
    "Problem",
    "Prompt",
    "Provider",
    "Reasoning",
    "Refused",
    "Repair",
    "Retry",
    "Schema",
    "Stream",
    "Tokens",
    "Truncated",
    "Usage",
    "View",
    "__version__",
    "loads",
    "parse_partial",
    "stream",
]
