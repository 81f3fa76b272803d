"""Each call beside its peer, in one run: `python benches/speed.py [SEED]`."""

import asyncio
import json
import random
import string
import sys
import time

import jiter
import json_repair
from instructor.dsl.partial import Partial
from openai.types.chat import ChatCompletionChunk
from pydantic import BaseModel

import jsondrip

rng = random.Random(int(sys.argv[1]) if len(sys.argv) > 1 else 1)


class Record(BaseModel):
    id: int
    name: str
    score: float
    active: bool
    tags: list[str]
    summary: str


class Records(BaseModel):
    records: list[Record]


def words(count):
    letters = (rng.choices(string.ascii_lowercase, k=rng.randrange(2, 10)) for _ in range(count))
    return " ".join(map("".join, letters))


def records(size, indent=None):
    rows, length = [], 0
    while length < size - 100:
        row = {"id": rng.randrange(10**5), "name": words(2), "score": round(rng.random(), 3)}
        row |= {"active": rng.random() < 0.5, "tags": words(3).split()}
        rows.append({**row, "summary": words(rng.randrange(5, 18))})
        length += len(json.dumps(rows[-1]))
    return json.dumps({"records": rows}, indent=indent)


def one_string(size):
    return json.dumps({"text": words(size // 5)[:size]})


def broken(size):
    text = records(size, indent=2).replace('"\n    }', '",\n    }').replace("true", "True")
    return f"Here are the records:\n```json\n{text}\n```\nAnything else?"


def tokens(text):
    return [text[at : at + 4] for at in range(0, len(text), 4)]


def follow(pieces, schema=None):
    parser = jsondrip.Parser(schema)
    for piece in pieces:
        parser.push(piece)
        value = parser.value
    return value


def follow_with_jiter(pieces):
    """As the openai and anthropic SDKs do."""
    text = b""
    for piece in pieces:
        text += piece.encode()
        value = jiter.from_json(text, partial_mode="trailing-strings")
    return value


PARTIAL_RECORDS = Partial[Records]


def follow_with_instructor(pieces):
    for value in PARTIAL_RECORDS.model_from_chunks(iter(pieces)):  # noqa: B007
        pass
    return value


def drain(view):
    for _ in view:
        pass


def drain_async(view):
    async def read():
        async for _ in view:
            pass

    asyncio.run(read())


def chunks(text):
    head = {"id": "1", "object": "chat.completion.chunk", "created": 0, "model": "m"}
    choices = [{"index": 0, "delta": {"content": piece}} for piece in tokens(text)]
    choices.append({"index": 0, "delta": {}, "finish_reason": "stop"})
    return [ChatCompletionChunk(**head, choices=[choice]) for choice in choices]


def race(name, inputs, ours, peer=None, per_token=True):
    """Prints a row. Noise only ever adds time, so it has each side's best pass."""
    sides = [ours, *(peer[1:] if peer else ())]
    best, spent = [float("inf")] * len(sides), [0.0] * len(sides)
    for _ in range(40):
        for index, side in enumerate(sides):
            if spent[index] < 3:
                start = time.perf_counter()
                for each in inputs:
                    side(each)
                elapsed = time.perf_counter() - start
                best[index], spent[index] = min(best[index], elapsed), spent[index] + elapsed
    count = sum(map(len, inputs)) if per_token else len(inputs)
    own, *other = (f"{each / count * 1e6:.2f}" for each in best)
    against = f"{peer[0]} {other[0]} | {best[1] / best[0]:.1f}x" if peer else "|"
    print(f"| {name} | {own} | {against} |", flush=True)


def main():
    sizes = {"400 B": (400, 50), "20 KB": (20_000, 1), "200 KB": (200_000, 1)}
    texts = {name: [records(size) for _ in range(count)] for name, (size, count) in sizes.items()}
    split = {name: [tokens(text) for text in each] for name, each in texts.items()}
    [sample] = split["400 B"][:1]
    assert follow(sample) == follow_with_jiter(sample)
    assert follow(sample, Records).model_dump() == follow_with_instructor(sample).model_dump()

    print("| Each token | jsondrip, µs | Against | Ratio |\n| --- | --- | --- | --- |")
    for name, inputs in split.items():
        race(
            f"`Parser.value`, {name}",
            inputs,
            follow,
            name != "200 KB" and ("jiter", follow_with_jiter),
        )
    for size in (20, 200, 2000):
        peer = size <= 200 and ("jiter", follow_with_jiter)
        race(f"The same, one string of {size} KB", [tokens(one_string(size * 1000))], follow, peer)
    for name, inputs in split.items():
        peer = name != "200 KB" and ("instructor", follow_with_instructor)
        race(f"The same, typed, {name}", inputs, lambda each: follow(each, Records), peer)
    for name in ("400 B", "20 KB"):
        inputs, instructor = split[name], ("instructor", follow_with_instructor)
        race(
            f"`stream`, typed, {name}",
            inputs,
            lambda each: drain(jsondrip.stream(each, Records)),
            instructor,
        )
    for name, inputs, read in [
        ("`async for`", split["20 KB"], drain_async),
        ("`items`", split["20 KB"], lambda live: drain(live.items("/records"))),
        ("`sse`", split["20 KB"], lambda live: drain(live.sse())),
        ("The openai SDK's chunks", [chunks(texts["20 KB"][0])], drain),
    ]:
        race(f"{name}, 20 KB", inputs, lambda each, read=read: read(jsondrip.stream(each, Records)))

    print("\n| Each reply | jsondrip, µs | Against | Ratio |\n| --- | --- | --- | --- |")
    for name, (size, count) in list(sizes.items())[:2]:
        replies = [broken(size) for _ in range(count)]
        assert jsondrip.loads(replies[0]) == json_repair.loads(replies[0])
        for label, inputs, ours, peer in [
            ("`loads`, broken", replies, jsondrip.loads, ("json_repair", json_repair.loads)),
            ("`loads`, valid", texts[name], jsondrip.loads, ("json", json.loads)),
            (
                "`loads`, typed",
                texts[name],
                lambda each: jsondrip.loads(each, Records),
                ("pydantic", Records.model_validate_json),
            ),
            (
                "`parse_partial`",
                [each[:-20] for each in texts[name]],
                jsondrip.parse_partial,
                ("jiter", lambda each: follow_with_jiter([each])),
            ),
        ]:
            race(f"{label}, {name}", inputs, ours, peer, per_token=False)


if __name__ == "__main__":
    main()
