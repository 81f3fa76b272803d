"""Why there is no answer."""

import json
from collections.abc import Sequence
from typing import Any, ClassVar

from ._records import Attempt, Problem, Tokens, problems_in, run_in


class Error(Exception):
    """There is no answer. It holds everything that arrived on the way."""

    kind: ClassVar[str] = "internal"
    problems: Sequence[Problem] = ()
    """What the model would have to change."""
    text: str = ""
    """The last reply, exactly as it came."""
    status: int | None = None
    """The HTTP status, if the provider turned the request down."""
    attempts: Sequence[Attempt] = ()
    usage: Tokens = Tokens()
    known_usage: Tokens = Tokens()
    _partial: str = "null"

    @property
    def partial(self) -> Any:
        """The value as far as it got, mends included, as plain JSON. It was not accepted."""
        return json.loads(self._partial)


class Truncated(Error):
    """The reply stopped inside a document, or did not end normally."""

    kind = "truncated"


class NoJson(Error):
    """The reply holds no JSON."""

    kind = "no_json"


class Invalid(Error):
    """The JSON cannot be read without guessing, or breaks the schema or a check."""

    kind = "invalid"


class Ambiguous(Error):
    """The reply holds more than one acceptable answer."""

    kind = "ambiguous"


class Refused(Error):
    """The model or a content filter declined to answer."""

    kind = "refused"


class Limit(Error):
    """A limit on size or depth was passed."""

    kind = "limit"


class Provider(Error):
    """The provider or the network failed."""

    kind = "provider"


class Deadline(Error):
    """The time allowed for the question ran out."""

    kind = "deadline"


class Usage(Error):
    """The schema or the settings cannot be used."""

    kind = "usage"


_BY_KIND = {each.kind: each for each in Error.__subclasses__()}
for _class in (Error, *_BY_KIND.values()):
    _class.__module__ = "jsondrip"


def of_kind(kind: str, message: str, report: str | None) -> Error:
    """The native module makes its exceptions with this."""
    error = _BY_KIND.get(kind, Error)(message)
    if report is not None:
        details = json.loads(report)
        vars(error).update(
            run_in(details),
            problems=problems_in(details),
            text=details["text"],
            status=details["status"],
            _partial=details["partial"],
        )
    return error
