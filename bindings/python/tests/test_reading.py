"""`loads`, `parse_partial` and `Parser`, with no types."""

import copy
import json
import pickle
import random
import subprocess
import sys
import threading
from decimal import Decimal

import pytest

import jsondrip

ORDER = {"type": "object", "properties": {"qty": {"type": "integer"}}, "required": ["qty"]}


@pytest.mark.parametrize("schema", [ORDER, json.dumps(ORDER), jsondrip.Schema(ORDER)])
def test_a_reply_is_found_repaired_and_coerced(schema):
    assert jsondrip.loads("Sure! {'Qty': \"12\",}", schema) == {"qty": 12}
    assert jsondrip.loads(b'\xef\xbb\xbf{"qty": 1}\r\n', schema) == {"qty": 1}


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        ('{"qty": 1', jsondrip.Truncated),
        ("No idea.", jsondrip.NoJson),
        ('{"qty": "some"}', jsondrip.Invalid),
        ('{"qty": 1} or {"qty": 2}', jsondrip.Ambiguous),
        ("[" * 100_000, jsondrip.Limit),
        ('{"qty": %s}' % ("9" * 5000), jsondrip.Limit),
        (b'{"qty": "\xff"}', jsondrip.Invalid),
        ('{"qty": "\ud83d"}', jsondrip.Invalid),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_each_kind_of_failure_has_its_class(reply, kind):
    with pytest.raises(kind):
        jsondrip.loads(reply, ORDER)
    parser = jsondrip.Parser(ORDER)
    try:
        parser.push(reply)
    except kind:
        assert kind in (jsondrip.Limit, jsondrip.Invalid)
    with pytest.raises(kind):
        parser.finish()


def test_an_error_has_its_problems_and_crosses_processes():
    with pytest.raises(jsondrip.Invalid) as caught:
        jsondrip.loads('{"qty": "some"}', ORDER)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (type(error), error.kind, str(error)) == (jsondrip.Invalid, "invalid", str(caught.value))
    assert [(each.path, each.kind) for each in error.problems] == [("/qty", "wrong_value")]
    assert (error.partial, error.text) == ({"qty": "some"}, '{"qty": "some"}')


@pytest.mark.parametrize("schema", [{"qty": "integer"}, {"type": {1}}, "{", 5, threading.Thread])
def test_what_is_no_schema_is_refused(schema):
    with pytest.raises(jsondrip.Usage):
        jsondrip.loads("{}", schema)


def test_numbers_keep_their_digits():
    big = 2**200 + 1
    assert jsondrip.loads(f"[{big}, -{big}, 1.5, 1e999]") == [big, -big, 1.5, Decimal("1e999")]
    exact = jsondrip.loads("[0.10, 7]", jsondrip.Schema(parse_float=Decimal))
    assert repr(exact) == "[Decimal('0.10'), 7]"


def test_strict_takes_only_the_standard():
    with pytest.raises(jsondrip.Invalid):
        jsondrip.loads("[1,]", jsondrip.Schema(strict=True))


def test_a_cut_reply_has_a_partial_value():
    assert jsondrip.parse_partial('Here: {"a": [1, "tw') == {"a": [1, "tw"]}
    assert jsondrip.parse_partial("Here") is None


def random_value(rng, depth=0):
    def text():
        return "".join(rng.choices('ab é中😀"\n', k=rng.choice([0, 1, 3, 20, 700])))

    kind = rng.randrange(2 if depth == 0 else 5) if depth < 4 else None
    if kind == 0:
        return [random_value(rng, depth + 1) for _ in range(rng.randrange(5))]
    if kind == 1:
        return {text()[:9]: random_value(rng, depth + 1) for _ in range(rng.randrange(5))}
    return rng.choice([text(), text(), rng.randrange(10**20), rng.random(), True, None])


@pytest.mark.parametrize("seed", range(150))
def test_partials_are_right_and_never_change(seed):
    rng = random.Random(seed)
    value = random_value(rng)
    data = json.dumps(value, ensure_ascii=rng.random() < 0.3).encode()
    parser, held, at = jsondrip.Parser(), [], 0
    while at < len(data):
        parser.push(data[at : (at := at + rng.randrange(1, 30))])
        if rng.random() < 0.7:
            afresh = jsondrip.Parser()
            afresh.push(data[:at])
            assert parser.value == afresh.value
            if rng.random() < 0.3:
                held.append((parser.value, json.dumps(parser.value)))
    assert parser.finish() == value == parser.value
    assert all(json.dumps(partial) == then for partial, then in held)


def test_a_long_string_that_is_held_is_not_extended():
    parser, held = jsondrip.Parser(), {}
    parser.push('["", "' + "x" * 2000)
    for count in range(1, 200):
        parser.push("é" if count == 100 else "y")
        if count % 7 == 0:
            held[count] = parser.value[1]
        assert len(parser.value[1]) == 2000 + count
    assert all(len(text) == 2000 + count for count, text in held.items())


def test_partials_share_what_is_finished():
    parser = jsondrip.Parser()
    parser.push('{"rows": [{"a": 1}, {"a"')
    first = parser.value
    kept = copy.deepcopy(first)
    assert parser.value is first
    parser.push(": 2}, ")
    assert parser.value["rows"][0] is first["rows"][0]
    assert first == kept


def test_a_later_document_takes_the_place_of_a_draft():
    parser = jsondrip.Parser(ORDER)
    for piece in ['{"qty": 1, "x": [1, ', "2]}</think>", None, '{"qty": "2"}']:
        parser.push(piece)
        parser.value  # noqa: B018
    assert parser.value == {"qty": "2"}
    assert parser.finish() == parser.value == {"qty": 2}
    with pytest.raises(jsondrip.Usage):
        parser.push("more")


def test_pydantic_is_optional():
    program = """
import sys
sys.modules["pydantic"] = sys.modules["typing_extensions"] = None
import jsondrip
assert jsondrip.stream(["[1", "]"], {"type": "array"}).finish().value == [1]
try:
    jsondrip.loads("[1]", list[int])
except jsondrip.Usage as error:
    print(error)
"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "needs pydantic" in ran.stdout, ran.stderr
