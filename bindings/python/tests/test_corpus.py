"""The reply corpus, through Python, the command and the JavaScript client."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import pytest

import jsondrip


def setting(name):
    return os.environ.get(name) or pytest.skip(f"needs {name}")


def cases():
    files = [Path(name) for name in setting("JSONDRIP_REPLIES").split(os.pathsep)]
    return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]


def outcome(read, *arguments):
    try:
        return {"value": read(*arguments)}
    except jsondrip.Error as error:
        return {"error": error.kind, "paths": [each.path for each in error.problems]}


def pushed(text, schema):
    parser = jsondrip.Parser(schema)
    for at in range(0, len(text), 5):
        parser.push(text[at : at + 5])
        parser.value  # noqa: B018
    value = parser.finish()
    assert parser.value == value
    return value


def through_the_command(case):
    schema = ["--schema", json.dumps(case["schema"])] if "schema" in case else []
    command = [os.environ["JSONDRIP_COMMAND"], "parse", "--from=text", "--output=report", *schema]
    ran = subprocess.run(command, input=case["input"].encode(), capture_output=True)
    report = json.loads(ran.stdout, parse_float=Decimal)
    if "value" in report:
        return {"value": report["value"]}
    paths = [each["path"] for each in report["error"]["problems"]]
    return {"error": report["error"]["kind"], "paths": paths}


def test_python_gives_what_the_command_gives():
    setting("JSONDRIP_COMMAND")
    replies = cases()
    with ThreadPoolExecutor(2) as pool:
        for case, expected in zip(replies, pool.map(through_the_command, replies), strict=True):
            schema = jsondrip.Schema(case.get("schema"), parse_float=Decimal)
            assert outcome(jsondrip.loads, case["input"], schema) == expected, case["id"]
            assert outcome(pushed, case["input"], schema) == expected, case["id"]


READ_BODIES = """
import { text } from "node:stream/consumers";
const { read } = await import(process.argv[1]);
const outcomes = [];
for (const body of JSON.parse(await text(process.stdin))) {
  let last;
  try {
    for await (last of read(new Response(body)));
    outcomes.push({ value: last.value, isDone: last.isDone("") });
  } catch (error) {
    outcomes.push({ error: error.kind, paths: error.problems.map(({ path }) => path) });
  }
}
console.log(JSON.stringify(outcomes));
"""


def test_the_client_rebuilds_every_answer_from_its_body():
    command = ["node", "--input-type=module", "-e", READ_BODIES, setting("JSONDRIP_CLIENT")]
    replies, bodies, expected = cases(), [], []
    for case in replies:
        text = case["input"]
        live = jsondrip.stream(
            [text[at : at + 7] for at in range(0, len(text), 7)], case.get("schema")
        )
        bodies.append(b"".join(live.sse()).decode())
        result = outcome(lambda live: live.finish().value, live)
        # JavaScript has only floats.
        result = json.loads(json.dumps(result, default=float), parse_int=float)
        expected.append({**result, "isDone": True} if "value" in result else result)
    ran = subprocess.run(
        command, input=json.dumps(bodies).encode(), capture_output=True, check=True
    )
    for case, own, rebuilt in zip(
        replies, expected, json.loads(ran.stdout, parse_int=float), strict=True
    ):
        assert rebuilt == own, case["id"]
