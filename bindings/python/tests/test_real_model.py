"""The real SDKs, streaming from a real model behind llama.cpp."""

import asyncio
import os

import anthropic
import openai
import pytest
from pydantic import BaseModel

import jsondrip

URL = os.environ.get("JSONDRIP_MODEL_URL", "")
pytestmark = pytest.mark.skipif(not URL, reason="needs a llama.cpp server at JSONDRIP_MODEL_URL")

PROMPT = 'Write {"city": ..., "country": ...} as JSON for this text: I loved Lisbon, in Portugal.'
ASK = {"model": "local", "messages": [{"role": "user", "content": PROMPT}]}
COLD = {"extra_body": {"temperature": 0}}


class Place(BaseModel):
    city: str
    country: str


def chat(client, tokens):
    own = client(base_url=URL, api_key="none")
    return own.chat.completions.create(**ASK, **COLD, max_tokens=tokens, stream=True)


def messages(client, tokens):
    own = client(base_url=URL.removesuffix("/v1"), api_key="none")
    return own.messages.create(**ASK, **COLD, max_tokens=tokens, stream=True)


def responses(client, tokens):
    own = client(base_url=URL, api_key="none")
    return own.responses.create(
        model="local", input=PROMPT, **COLD, max_output_tokens=tokens, stream=True
    )


SDKS = [
    (chat, openai.OpenAI, openai.AsyncOpenAI),
    (responses, openai.OpenAI, openai.AsyncOpenAI),
    (messages, anthropic.Anthropic, anthropic.AsyncAnthropic),
]


@pytest.mark.parametrize(("create", "client", "async_client"), SDKS)
def test_an_sdk_streams_partials_and_an_answer(create, client, async_client):
    async def read():
        live = jsondrip.stream(await create(async_client, 200), Place)
        return [place async for place in live], live.finish().value

    live = jsondrip.stream(create(client, 200), Place)
    for partials, place in [(list(live), live.finish().value), asyncio.run(read())]:
        assert (place.city, place.country) == ("Lisbon", "Portugal")
        assert partials[0].country is None
        assert partials[-1] == place


@pytest.mark.parametrize(("create", "client"), [SDKS[0][:2], SDKS[2][:2]])
def test_the_token_limit_raises(create, client):
    with pytest.raises(jsondrip.Truncated, match="token limit"):
        jsondrip.stream(create(client, 6), Place).finish()


def test_an_extractor_gets_an_answer():
    places = jsondrip.Extractor(
        Place, provider="openai-chat", model="local", base_url=URL, temperature=0, max_tokens=200
    )
    assert places.ask("I loved Lisbon, in Portugal.").value.city == "Lisbon"
