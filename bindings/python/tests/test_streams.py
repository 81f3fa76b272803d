"""`stream`, on other people's chunks."""

import asyncio
import gc
import json
import weakref
from decimal import Decimal

import anthropic
import openai
import pytest
from pydantic import BaseModel

import jsondrip
from conftest import Reply, chat_events, hangs_after, says, sse

TEXT = '{"title": "Heat", "year": 1995}'
MESSAGES = [{"role": "user", "content": "Go"}]


class Movie(BaseModel):
    title: str
    year: int


HEAT = Movie(title="Heat", year=1995)


def pieces(data, size=3):
    return (data[at : at + size] for at in range(0, len(data), size))


async def slowly(chunks):
    for chunk in chunks:
        await asyncio.sleep(0)
        yield chunk


def anthropic_events(stop, block, delta):
    usage = {"input_tokens": 5, "output_tokens": 0}
    message = {"id": "1", "type": "message", "role": "assistant", "model": "m", "content": []}
    return [
        {"type": "message_start", "message": {**message, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        *({"type": "content_block_delta", "index": 0, "delta": delta(p)} for p in pieces(TEXT)),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 9}},
        {"type": "message_stop"},
    ]


def anthropic_text(stop):
    block = {"type": "text", "text": ""}
    return anthropic_events(stop, block, lambda text: {"type": "text_delta", "text": text})


@pytest.mark.parametrize(
    "source",
    [
        lambda: pieces(TEXT),
        lambda: pieces(TEXT.encode()),
        lambda: pieces(says(TEXT).body),
        lambda: pieces(sse(anthropic_text("end_turn"))),
        lambda: chat_events(TEXT),
    ],
)
def test_every_form_gives_partials_and_an_answer(source):
    live = jsondrip.stream(source(), Movie)
    titles = [movie.title for movie in live]
    assert titles[0] != titles[-1] == "Heat"
    assert live.finish().value == HEAT

    async def read(chunks):
        live = jsondrip.stream(chunks, Movie)
        return [movie.title async for movie in live], live.finish().value

    assert asyncio.run(read(source())) == asyncio.run(read(slowly(source()))) == (titles, HEAT)


def openai_sources(server):
    chat = openai.OpenAI(base_url=server.url, api_key="none").chat.completions
    yield chat.create(model="m", messages=MESSAGES, stream=True)
    with chat.stream(model="m", messages=MESSAGES) as helper:
        yield helper


def anthropic_sources(server):
    messages = anthropic.Anthropic(base_url=server.url, api_key="none").messages
    yield messages.create(model="m", max_tokens=9, messages=MESSAGES, stream=True)
    with messages.stream(model="m", max_tokens=9, messages=MESSAGES) as helper:
        yield helper


def test_the_sdks_streams_are_read_with_their_usage(server):
    call = {"type": "tool_use", "id": "1", "name": "movie", "input": {}}
    arguments = anthropic_events(
        "tool_use", call, lambda text: {"type": "input_json_delta", "partial_json": text}
    )
    for sources, reply, tokens in [
        (openai_sources, says(TEXT), 8),
        (anthropic_sources, Reply(sse(anthropic_text("end_turn"))), 9),
        (anthropic_sources, Reply(sse(arguments)), 9),
    ]:
        server.replies += [reply, reply]
        for source in sources(server):
            answer = jsondrip.stream(source, Movie).finish()
            assert (answer.value, answer.usage.output) == (HEAT, tokens)


def test_a_reply_that_is_cut_off_raises_though_its_json_is_whole(server):
    for sources, reply in [
        (openai_sources, says(TEXT, "length")),
        (openai_sources, says(TEXT, None)),
        (anthropic_sources, Reply(sse(anthropic_text("max_tokens")))),
    ]:
        server.replies += [reply, reply]
        for source in sources(server):
            live = jsondrip.stream(source, Movie)
            with pytest.raises(jsondrip.Truncated):
                list(live)
            with pytest.raises(jsondrip.Truncated):
                live.finish()


def test_a_source_that_fails_is_the_cause():
    def source():
        yield TEXT
        raise ConnectionError("reset")

    with pytest.raises(jsondrip.Provider) as caught:
        jsondrip.stream(source()).finish()
    assert isinstance(caught.value.__cause__, ConnectionError)


def test_cancelling_closes_an_sdks_connection(server):
    server.replies.append(hangs_after('{"title": "He'))

    async def main():
        chat = openai.AsyncOpenAI(base_url=server.url, api_key="none").chat.completions
        source = await chat.create(model="m", messages=MESSAGES, stream=True)
        live = jsondrip.stream(source, Movie)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(live.finish_async(), 0.3)
        assert await asyncio.to_thread(server.hung_up.wait, 5)

    asyncio.run(main())


def test_misuse_is_named():
    with pytest.raises(TypeError, match="async"):
        jsondrip.stream(slowly([TEXT])).finish()
    with pytest.raises(TypeError, match="not int"):
        jsondrip.stream([TEXT, 5]).finish()
    live = jsondrip.stream([TEXT])
    live.sse()
    with pytest.raises(jsondrip.Usage):
        live.events()


def test_an_events_value_is_built_when_it_is_read():
    *events, done = jsondrip.stream(["<think>Hm</think>", '["ab", "c', 'd", "e', '"]']).events()
    values = [each.value for each in reversed(events) if isinstance(each, jsondrip.Partial)]
    assert values == [["ab", "cd", "e"], ["ab", "cd", "e"], ["ab", "c"]]
    assert "".join(each.text for each in events if isinstance(each, jsondrip.Reasoning)) == "Hm"
    assert done.answer.value == values[0]


def test_a_failed_check_is_the_last_event_of_the_body():
    live = jsondrip.stream(pieces(TEXT), Movie, checks=[lambda movie: "A secret rule."])
    *patches, last = live.sse()
    assert all(each.startswith(b"event: patches\n") for each in patches)
    name, data = last.decode().split("\ndata: ")
    error = {"kind": "invalid", "problems": [{"kind": "check", "path": ""}]}
    assert (name, json.loads(data)) == ("event: failed", {"error": error})
    with pytest.raises(jsondrip.Invalid, match="secret"):
        live.finish()


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (says(TEXT, "length"), jsondrip.Truncated),
        (says(TEXT, "content_filter"), jsondrip.Refused),
        (says('{"title": "Heat"}'), jsondrip.Invalid),
    ],
)
def test_a_helper_with_its_own_schema_fails_with_the_right_kind(server, reply, kind):
    server.replies.append(reply)
    chat = openai.OpenAI(base_url=server.url, api_key="none").chat.completions
    manager = chat.stream(model="m", messages=MESSAGES, response_format=Movie)
    with manager as helper, pytest.raises(kind):
        jsondrip.stream(helper, Movie).finish()


@pytest.mark.parametrize("is_from_thread", [False, True])
def test_closing_from_elsewhere_ends_the_reader_and_the_source(is_from_thread):
    async def main():
        waiting, closed = asyncio.Event(), asyncio.Event()

        async def source():
            try:
                yield "[1, "
                waiting.set()
                await asyncio.sleep(60)
            finally:
                closed.set()

        live = jsondrip.stream(source())
        reader = asyncio.create_task(live.finish_async())
        await waiting.wait()
        await (asyncio.to_thread(live.close) if is_from_thread else live.aclose())
        with pytest.raises(jsondrip.Usage):
            await reader
        assert closed.is_set()

    asyncio.run(main())


def test_cycles_through_checks_and_errors_are_collected():
    class Owner:
        def __init__(self):
            self.live = jsondrip.stream([TEXT], Movie, checks=[self.check])
            self.parser = jsondrip.Parser(Movie)
            self.parser.push("{}")
            with pytest.raises(jsondrip.Invalid):
                self.parser.finish()

        def check(self, movie):
            return None

    owner = weakref.ref(Owner())
    gc.collect()
    assert owner() is None


def test_an_item_may_hold_a_number_that_no_float_does():
    assert list(jsondrip.stream(["[[1e999], [2]]"]).items()) == [[Decimal("1e999")], [2]]
