"""Our short way to a provider says and hears the same as the libraries' own."""

import asyncio
import json
import socket
import ssl
import subprocess

import httpx2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from durable import RunPaused
from durable.agents import Attachment
from durable.agents.backends import clients
from durable.agents.backends.chunks import joined
from durable.agents.backends.transport import Transport
from tests.agents.provider import Say
from tests.agents.support import ask, history, using
from tests.agents.test_tools import add


async def test_requests_are_those_that_the_libraries_send(any_format, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org")
    options = {
        "system": "Sé breve",
        "tools": [add],
        "settings": {"max_tokens": 99, "extra_headers": {"X-Team": "a"}, "extra_body": {"more": [1]}},
    }
    sent = []
    for journal in "short", "plain":
        any_format.requests.clear()
        any_format.script = using(("add", {"a": 1}))
        monkeypatch.setattr("tests.agents.provider._ids", iter(range(100)))
        monkeypatch.setenv("DURABLE_JOURNAL", f"{journal}.db")
        assert await ask(["Look", Attachment(b"pixels", "image/png")], **options) == "11"
        counters = "x-stainless-retry-count", "x-stainless-read-timeout", "x-stainless-async"
        sent.append(
            [
                (asked.body, {name: value for name, value in asked.headers.items() if name not in counters})
                for asked in any_format.requests
            ]
        )
        monkeypatch.setattr(clients, "_ON_HTTPX", ())
    assert sent[0] == sent[1]


async def test_a_proxy_is_used(provider, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{unused.getsockname()[1]}/v1")
        monkeypatch.setenv("http_proxy", provider.url)
        monkeypatch.setenv("no_proxy", "")
        assert await ask() == "re: Hello"


async def test_a_login_in_the_base_url_is_sent(provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url.replace("//", "//me:letmein@") + "/v1")
    await ask()
    assert provider.requests[0].headers["authorization"] == "Basic bWU6bGV0bWVpbg=="


async def test_a_server_that_falls_silent_is_charged_for_and_asked_again(any_format):
    any_format.answers(Say("yes, but", midway=asyncio.Event().wait), "whole")
    assert await ask(settings={"timeout": 1}) == "whole"
    assert (await history()).usage.tokens > 15


async def test_a_base_url_without_a_scheme_pauses(provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url.removeprefix("http://"))
    with pytest.raises(RunPaused, match="cannot connect"):
        await ask()


@pytest.mark.parametrize(
    "answer", [b"", b"nonsense\r\n\r\n", b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\n"]
)
async def test_a_connection_that_breaks_is_not_one_that_was_never_made(answer):
    async def serve(reader, writer):
        await reader.readuntil(b"body")
        writer.write(answer)
        writer.close()

    async with (
        await asyncio.start_server(serve, "127.0.0.1", 0) as server,
        httpx2.AsyncClient(transport=Transport()) as client,
    ):
        with pytest.raises(httpx2.ReadError):
            await client.post(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", content=b"body")


async def test_what_came_before_a_break_reaches_a_reader_that_is_behind():
    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n5\r\nwhole\r\n")
        writer.close()

    async with (
        await asyncio.start_server(serve, "127.0.0.1", 0) as server,
        httpx2.AsyncClient(transport=Transport()) as client,
        client.stream("GET", f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}") as response,
    ):
        await asyncio.sleep(0.05)
        body = response.aiter_bytes()
        assert await anext(body) == b"whole"
        with pytest.raises(httpx2.ReadError):
            await anext(body)


async def test_a_certificate_is_checked(monkeypatch):
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=a -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", "key", "-out", "cert"], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert", "key")

    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nhi")
        writer.close()
        await writer.wait_closed()
        served.set()

    async def get():
        async with httpx2.AsyncClient(transport=Transport()) as client:
            text = (await client.get(f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}")).text
            await served.wait()
            return text

    served = asyncio.Event()
    async with await asyncio.start_server(serve, "127.0.0.1", 0, ssl=context) as server:
        with pytest.raises(httpx2.ConnectError, match="certificate"):
            await get()
        monkeypatch.setenv("SSL_CERT_FILE", "cert")
        assert await get() == "hi"


def event(delta=None, finish=None, **more):
    choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
    chunk = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": choices}
    return b"data: %s\n\n" % json.dumps(chunk | more).encode()


def heard(stream):
    """Each character, and all that is not text, in order."""
    told = []
    for line in stream.decode().split("\n\n"):
        if not line.startswith("data: {"):
            told.append(line)
            continue
        chunk = json.loads(line.removeprefix("data: "))
        for choice in chunk.get("choices", ()):
            delta = choice["delta"]
            told += [*(delta.get("content") or ""), delta.get("refusal"), delta.get("tool_calls")]
            told += delta.get("reasoning"), choice.get("finish_reason")
        told += chunk.get("usage"), chunk.get("error")
    return [each for each in told if each]


EVENTS = st.text(max_size=3).map(lambda text: event({"content": text})) | st.sampled_from(
    [
        event({"role": "assistant", "content": None}),
        event({"content": "\ud83d"}),
        event({"refusal": "no"}),
        event({"reasoning": "hm"}),
        event({"tool_calls": [{"index": 0}]}),
        event({}, "stop"),
        event({"content": "."}, "length"),
        event(usage={"prompt_tokens": 3}),
        event({"content": "a"}, usage={"prompt_tokens": 4}),
        event({"content": "b"}, error={"message": "overloaded"}),
        b": ping\n\n",
        b"data: [DONE]\n\n",
    ]
)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(EVENTS), st.lists(st.integers(0, 1000), max_size=3))
def test_joined_chunks_say_the_same_wherever_the_reads_end(events, cuts):
    stream, cuts = b"".join(events), sorted(cuts)
    reads = [stream[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    assert heard(b"".join(map(joined, reads))) == heard(stream)


def test_text_that_has_arrived_together_is_one_chunk():
    stream = event({"content": "a"}) + event({"content": "b"}) + event({}, "stop") + event(usage={"n": 1})
    assert joined(stream).count(b"data:") == 1
