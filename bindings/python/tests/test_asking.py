"""`Extractor`, against a loopback server."""

import asyncio
import base64
import contextvars
import json
import multiprocessing
import os
import signal
import threading

import pytest
from pydantic import BaseModel, ValidationInfo, field_validator

import jsondrip
from conftest import Reply, hangs_after, says

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)


class City(BaseModel):
    name: str
    code: str

    @field_validator("code")
    @classmethod
    def is_known(cls, code, info: ValidationInfo):
        if code not in (info.context or [code]):
            raise ValueError("Use a code from the source.")
        return code


class Trip(BaseModel):
    cities: list[City]


CODES = [f"C{number}" for number in range(12)]
ROWS = [{"name": f"City {code}", "code": code} for code in CODES]
TRIP = Trip(cities=ROWS)
SLIP = json.dumps({"cities": [*ROWS[:2], {"name": "City C2", "code": "??"}, *ROWS[3:]]})
MEND = json.dumps({"cities.2": ROWS[2]})


def test_a_validators_error_goes_back_to_the_model_with_its_place(server):
    answer = server.extractor(Trip, SLIP, MEND).ask("Plan it", context=CODES)
    assert answer.value == TRIP
    assert [each.follow_up for each in answer.attempts] == [None, "mend"]
    assert answer.attempts[0].problems[0].path == "/cities/2/code"
    assert "Use a code from the source." in server.requests[1]["messages"][-1]["content"]
    assert answer.usage.input == 20


def test_events_tell_of_the_mend_and_partials_never_go_blank(server):
    async def events():
        live = server.extractor(Trip, SLIP, MEND).stream("Plan it", context=CODES)
        return [event async for event in live.events()]

    seen = asyncio.run(events())
    at = next(at for at, each in enumerate(seen) if isinstance(each, jsondrip.FollowUp))
    assert (seen[at].kind, seen[at].places) == ("mend", ["/cities/2"])
    assert [each.value for each in seen[at + 1 : -1]] == [TRIP]
    assert seen[-1].answer.value == TRIP


def test_items_wait_for_a_mend_and_come_once(server):
    live = server.extractor(Trip, SLIP, MEND).stream("Plan it", context=CODES)
    assert list(live.items("/cities")) == TRIP.cities
    assert live.finish().value == TRIP


def test_a_retry_takes_items_back_and_a_bad_one_leaves_no_gap(server):
    live = server.extractor(Trip, SLIP, SLIP, mend=False, attempts=2).stream("Go", context=CODES)
    seen = []
    with pytest.raises(jsondrip.Invalid):
        seen.extend(live.items("/cities"))
    assert seen == [*TRIP.cities[:2], jsondrip.RESET, *TRIP.cities[:2]]


def test_a_path_with_no_list_is_refused_before_any_request(server):
    for schema in (Trip, Trip.model_json_schema()):
        with pytest.raises(jsondrip.Usage):
            list(server.extractor(schema).stream("Go").items("/towns"))
    assert server.requests == []


def test_a_cut_list_is_continued(server):
    whole = json.dumps({"cities": ROWS})
    cut, rest = whole[: whole.index("City C8")], json.dumps({"cities": ROWS[7:]})
    assert server.extractor(Trip, says(cut, "length"), rest).ask("Go").value == TRIP


def test_a_check_runs_in_the_callers_context(server):
    limit = contextvars.ContextVar("limit")

    def check(numbers):
        return None if max(numbers) <= limit.get() else "Use smaller numbers."

    async def main():
        limit.set(5)
        extractor = server.extractor({"type": "array"}, "[9]", "[4]", checks=[check], mode="prompt")
        return await extractor.ask_async("Go")

    assert asyncio.run(main()).value == [4]


def test_a_fault_in_a_check_is_raised_and_nothing_more_is_sent(server):
    with pytest.raises(ZeroDivisionError):
        server.extractor(None, "[1]", "[2]").ask("Go", checks=[lambda value: 1 / 0])
    assert len(server.requests) == 1


def test_images_and_earlier_turns_are_sent(server, tmp_path):
    (tmp_path / "scan.png").write_bytes(PNG)
    turns = [
        {"role": "user", "content": ["Read these.", tmp_path / "scan.png", PNG]},
        {"role": "assistant", "content": "[1]"},
        {"role": "user", "content": "Again."},
    ]
    server.extractor(None, "[2]", system="Be exact.").ask(turns)
    messages = server.requests[0]["messages"]
    assert [each["role"] for each in messages] == ["system", "user", "assistant", "user"]
    assert json.dumps(messages[1]).count(base64.b64encode(PNG).decode()) == 2


def test_a_providers_error_has_its_status_and_not_the_key(server):
    refusal = Reply(b'{"error": {"message": "Bad key sk-secret-123"}}', status=401)
    with pytest.raises(jsondrip.Provider) as caught:
        server.extractor(None, refusal, api_key="sk-secret-123").ask("Go")
    assert caught.value.status == 401
    assert "sk-secret" not in repr((caught.value, vars(caught.value)))


@pytest.mark.parametrize("settings", [{"mode": "best"}, {"deadline": -1}, {"headers": {"a b": ""}}])
def test_a_bad_setting_is_refused_at_once(server, settings):
    with pytest.raises(jsondrip.Usage):
        server.extractor(None, **settings)


def test_a_deadline_ends_with_the_partial_value(server):
    with pytest.raises(jsondrip.Deadline) as caught:
        server.extractor(None, hangs_after('{"a": "b'), deadline=0.5).ask("Go")
    assert caught.value.partial == {"a": "b"}


def test_ctrl_c_closes_the_connection(server):
    # This thread could not run at all if the wait held the GIL.
    def press():
        server.hanging.wait()
        os.kill(os.getpid(), signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    live = server.extractor(None, hangs_after("[1, ")).stream("Go")
    threading.Thread(target=press).start()
    with pytest.raises(KeyboardInterrupt):
        live.finish()
    signal.signal(signal.SIGINT, handler)
    assert server.hung_up.wait(5)


@pytest.mark.parametrize("waits_in_body", [False, True])
def test_cancelling_closes_the_connection(server, waits_in_body):
    async def main():
        live, started = (
            server.extractor(None, hangs_after('{"a": "b')).stream("Go"),
            asyncio.Event(),
        )

        async def read():
            async for _ in live:
                started.set()
                await asyncio.sleep(60 if waits_in_body else 0)

        task = asyncio.create_task(read())
        await started.wait()
        await asyncio.sleep(0.05)
        task.cancel()
        assert await asyncio.to_thread(server.hung_up.wait, 5)
        with pytest.raises(jsondrip.Usage):
            live.finish()

    asyncio.run(main())


def test_dropping_a_stream_closes_the_connection(server):
    for _ in server.extractor(None, hangs_after('{"a": "b')).stream("Go"):
        break
    assert server.hung_up.wait(5)


def test_many_tasks_share_an_extractor(server):
    extractor = server.extractor(None, *(f"[{number}]" for number in range(50)))

    async def main():
        return await asyncio.gather(*(extractor.ask_async("Go") for _ in range(50)))

    assert sorted(answer.value[0] for answer in asyncio.run(main())) == list(range(50))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_an_extractor_works_after_a_fork(server):
    extractor = server.extractor(None, "[1]", "[2]", deadline=5)
    asyncio.run(extractor.ask_async("Go"))

    def in_child():
        assert asyncio.run(extractor.ask_async("Go")).value == [2]

    child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
    child.start()
    child.join(10)
    assert child.exitcode == 0


@pytest.mark.skipif(not hasattr(asyncio, "timeout"), reason="needs Python 3.11")
def test_a_timeout_in_the_loops_body_closes_the_connection(server):
    async def read(live):
        async with asyncio.timeout(None) as timeout:
            async for _ in live:
                timeout.reschedule(0)
                await asyncio.sleep(60)

    async def main():
        live = server.extractor(None, hangs_after('{"a": "b')).stream("Go")
        with pytest.raises(TimeoutError):
            await read(live)
        assert await asyncio.to_thread(server.hung_up.wait, 5)

    asyncio.run(main())


def test_a_stream_can_be_finished_after_a_break(server):
    async def main():
        live = server.extractor(None, '{"a": "bcdefgh"}').stream("Go")
        async for _ in live:
            break
        return await live.finish_async()

    assert asyncio.run(main()).value == {"a": "bcdefgh"}
