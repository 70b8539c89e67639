"""Servers, and set-ups, that differ from the hosted APIs."""

import ssl
import subprocess
from pathlib import Path

import httpx2
import pytest

from durable import RunPaused
from durable.agents import ProviderError, Truncated
from durable.agents.backends.responses import watch
from durable.agents.secrets import scrub
from tests.agents.provider import Fail, Page, Provider, Say
from tests.agents.support import MODELS, all_that_is_stored, ask, history, using

EMOJI_IN_HALVES = "a\ud83d\ude00b"


@pytest.fixture(params=["direct", "by proxy"])
def any_way(request, any_format, monkeypatch):
    if request.param == "by proxy":
        monkeypatch.setenv("http_proxy", any_format.url)
        monkeypatch.setenv("no_proxy", "")
    return any_format


@pytest.mark.parametrize("word", ["error", "abort", "insufficient_system_resource"])
async def test_an_answer_with_a_bad_finish_is_never_a_success(any_format, word):
    any_format.answers(Say("The answer is", finish=word))
    with pytest.raises(ProviderError, match=f"finish reason '{word}'.*tried 5 times"):
        await ask()
    assert (await history()).usage.tokens == 5 * 15


@pytest.mark.parametrize("format", ["chat", "anthropic"])
@pytest.mark.parametrize("word", ["eos", "end_turn", "stop_sequence", "STOP"])
async def test_other_words_for_a_whole_answer(provider, format, word):
    provider.answers(Say("whole", finish=word))
    assert await ask(model=MODELS[format]) == "whole"


async def test_other_words_for_a_truncated_answer(any_format):
    any_format.answers(Say("half", finish="model_length"))
    with pytest.raises(Truncated):
        await ask()


@pytest.mark.parametrize("after", ["hang up", "hold"])
async def test_an_answer_is_kept_whatever_follows_its_last_event(any_way, after):
    any_way.answers(Say("whole", after=after))
    assert await ask(timeout=5) == "whole"
    assert ((await history()).usage.tokens, len(any_way.requests)) == (15, 1)


async def test_an_answer_may_quote_the_last_event(any_format):
    text = "event: message_stop\n\nevent: response.completed\n\n" * 2
    any_format.answers(text)
    assert await ask() == text


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
async def test_the_last_event_is_found_across_reads(newline):
    stream = b"event: ping\ndata: 1\n\nevent: message_stop\ndata: {}\n\n".replace(b"\n", newline)

    async def body():
        for byte in stream:
            yield bytes([byte])
        raise httpx2.ReadError("cut")

    request = httpx2.Request("POST", "http://127.0.0.1/v1/messages")
    await watch(response := httpx2.Response(200, content=body(), request=request))
    assert await response.aread() == stream


async def test_usage_on_every_chunk_is_counted_once(provider):
    provider.answers(Say("whole", running_usage=True))
    await ask()
    assert (await history()).usage.tokens == 15


async def test_usage_does_not_make_half_an_answer_whole(provider):
    provider.answers(Say("yes, but", stop="vanish", running_usage=True), "whole")
    assert await ask() == "whole"


async def test_a_character_sent_in_halves_is_whole_again(any_format):
    any_format.answers(Say(EMOJI_IN_HALVES, thinking="hm"))
    assert await ask() == "a😀b"


async def test_half_a_character_in_a_tool_s_arguments_is_replaced(any_format):
    def repeat(text: str) -> str:
        return text

    any_format.script = using(("repeat", '{"text": "a\ud83d"}'))
    assert await ask(tools=[repeat]) == "a\N{REPLACEMENT CHARACTER}"


@pytest.mark.parametrize("padding", [0, 920])
async def test_a_login_that_the_server_quotes_is_not_stored(provider, monkeypatch, padding):
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url.replace("//", "//bob:made%2Dup-word@") + "/v1")
    provider.script = lambda asked: Fail(400, f"{'.' * padding}{asked.headers['authorization']} made-up-word")
    with pytest.raises(ProviderError, match=r"Basic \*\*\*") as raised:
        await ask()
    told = str(raised.value).encode() + await all_that_is_stored()
    assert b"Ym9iOm1h" not in told
    assert b"made-up" not in told


def test_a_login_from_elsewhere_is_hidden_and_words_are_not():
    assert scrub("Basic bWU6cHc= is no Basic authentication", {}) == "Basic *** is no Basic authentication"


@pytest.mark.parametrize("saved", ["{}\n", "\N{BOM}{}\r\n"])
async def test_a_key_works_as_it_was_saved(any_format, monkeypatch, saved):
    for name in "OPENAI_API_KEY", "ANTHROPIC_API_KEY":
        monkeypatch.setenv(name, saved.format("made-up-key"))
    await ask()
    assert {"made-up-key", "Bearer made-up-key"} & set(any_format.requests[0].headers.values())


async def test_a_key_of_two_lines_is_named_as_the_cause(provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up\nkey")
    with pytest.raises(RunPaused, match="API key has a line break"):
        await ask()


async def test_a_redirect_pauses_at_once_and_says_where_to(any_way):
    any_way.answers(Fail(307, headers={"location": "/elsewhere"}))
    with pytest.raises(RunPaused, match=r"base URL.*redirect \(307\) to /elsewhere"):
        await ask()
    assert ((await history()).usage.tokens, len(any_way.requests)) == (0, 1)


@pytest.mark.parametrize(
    "page", [Page("<html>Log in</html>"), Page('{"error": "Log in"}', "application/json")]
)
async def test_a_page_in_place_of_a_stream_pauses_and_is_quoted(any_format, page):
    any_format.answers(page)
    with pytest.raises(RunPaused, match=f"base URL.*{page.content_type}.*Log in"):
        await ask()
    assert (await history()).usage.tokens == 0


async def test_a_stream_under_a_wrong_content_type_is_read(any_format):
    any_format.answers(Say("whole", content_type="text/html"))
    assert await ask() == "whole"


async def test_an_untrusted_certificate_is_named_and_the_advice_works(any_format, monkeypatch):
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=a -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", "key", "-out", "cert"], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert", "key")
    with Provider(tls=context) as private:
        for name, value in private.env.items():
            monkeypatch.setenv(name, value)
        with pytest.raises(RunPaused, match=r"self.signed certificate.*SSL_CERT_FILE"):
            await ask()
        monkeypatch.setenv("SSL_CERT_FILE", "cert")
        assert await ask() == "re: Hello"


@pytest.mark.parametrize(
    ("name", "reason"), [("nope.pem", "No such file"), ("junk.pem", "no certificate or")]
)
async def test_a_bad_file_of_certificates_is_named(provider, monkeypatch, name, reason):
    Path("junk.pem").write_text("junk")
    monkeypatch.setenv("SSL_CERT_FILE", name)
    with pytest.raises(RunPaused, match=f"SSL_CERT_FILE={name}: .*{reason}"):
        await ask()
