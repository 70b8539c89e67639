import html
import json
import socket
from base64 import b64encode, urlsafe_b64encode
from itertools import product
from urllib.parse import quote, quote_plus

import pytest

from durable import NodeFailed, RunPaused
from durable.nodes.masking import masked
from tests.graphs.kit import line, node, nodes, run, view


def request(url, **config):
    return line(r=node("request", url=url, **config))


async def test_method_headers_query_and_json(server):
    config = {"method": "PUT", "headers": {"X-N": "{{input.n}}"}, "query": {"q": "a b&c", "on": True}}
    result = await run(request(f"{server.url}/p?k=1", json={"n": "{{input.n}}"}, **config), {"n": 2})
    [seen] = server.seen
    assert (result["status"], result["body"]) == (200, seen)
    assert (seen["method"], seen["path"], seen["headers"]["X-N"]) == ("PUT", "/p?k=1&q=a+b%26c&on=true", "2")
    assert json.loads(seen["body"]) == {"n": 2}


async def test_a_post_that_is_sent_again_says_so(server):
    post = node("request", url=f"{server.url}/status/503", method="POST") | {"retry": 2}
    with pytest.raises(NodeFailed):
        await run(line(post=post))
    await run(request(server.url, method="POST"), id="other")
    await run(request(server.url, method="POST", headers={"idempotency-key": "mine"}), id="own")
    first, again, other, own = (seen["headers"] for seen in server.seen)
    assert first["Idempotency-Key"] == again["Idempotency-Key"] != other["Idempotency-Key"]
    assert (own["idempotency-key"], "Idempotency-Key" in own) == ("mine", False)


async def test_a_form_and_no_cookie_or_redirect(server):
    first = node("request", url=f"{server.url}/status/302")
    await run(
        line(a=first, b=node("request", ["a"], url=server.url, method="POST", form={"a": "é&", "n": 1}))
    )
    _, seen = server.seen
    assert (seen["body"], "Cookie" in seen["headers"]) == ("a=%C3%A9%26&n=1", False)


@pytest.mark.parametrize("status", [404, 503])
async def test_an_error_status_fails_with_status_and_body(server, status):
    url = f"{server.url}/status/{status}"
    with pytest.raises(NodeFailed, match=f"gave {status}") as caught:
        await run(request(url))
    assert caught.value.details == {"status": status, "body": server.seen[0]}
    assert (await nodes())["r"].outcome == "failed"
    assert (await run(request(url, ignore_failure=True)))["status"] == status


async def test_a_timeout_aborts(server):
    with pytest.raises(TimeoutError, match=r"more than 0\.1 s"):
        await run(request(f"{server.url}/slow", timeout=0.1))
    assert (await nodes())["r"].outcome == "aborted"
    assert (await run(request(f"{server.url}/slow", timeout=0.1, ignore_failure=True)))["status"] is None


async def test_a_refused_connection_is_an_error(server):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(ConnectionError, match="ConnectError"):
            await run(request(f"http://127.0.0.1:{deaf.getsockname()[1]}/"))


async def test_a_value_stays_in_its_place_in_the_url(server):
    source = request(f"{server.url}/{{{{input.x}}}}/end?q={{{{input.x}}}}")
    await run(source, {"x": "/@a/../?b=#"})
    assert server.seen[0]["path"] == "/%2F%40a%2F..%2F%3Fb%3D%23/end?q=%2F%40a%2F..%2F%3Fb%3D%23"
    with pytest.raises(ValueError, match="climb"):
        await run(source, {"x": ".."})


async def test_a_value_cannot_add_a_header_or_name_a_secret(server, monkeypatch):
    monkeypatch.setenv("KEY", "hunter2")
    source = request(server.url, headers={"X-A": "{{input.x}}"})
    with pytest.raises(ValueError, match="line break"):
        await run(source, {"x": "a\r\nX-B: b"})
    await run(source, {"x": {"env": "KEY"}})
    assert [seen["headers"]["X-A"] for seen in server.seen] == ['{"env": "KEY"}']


@pytest.mark.parametrize("status", [200, 500])
async def test_a_secret_is_sent_and_stays_out_of_the_journal(server, monkeypatch, status):
    secret = {"env": "KEY"}
    config = {"headers": {"Authorization": secret | {"prefix": "Bearer "}}, "query": {"key": secret}}
    source = request(f"{server.url}/status/{status}", **config)
    with pytest.raises(RunPaused, match="KEY is not set"):
        await run(source)
    monkeypatch.setenv("KEY", 'hunter2/"+ x')
    if status == 200:
        await run(source)
    else:
        with pytest.raises(NodeFailed):
            await run(source)
    assert server.seen[0]["headers"]["Authorization"] == 'Bearer hunter2/"+ x'
    history = (await view()).history
    stored = repr(history.records) + repr(
        [history.load(n) for n, r in enumerate(history.records) if hasattr(r, "digest")]
    )
    assert "[secret]" in stored
    assert "hunter2" not in stored


SECRET = 'hunter2/"+ é&=x~?>'


async def test_a_secret_that_a_redirect_encodes_again_is_masked(server, monkeypatch):
    monkeypatch.setenv("KEY", SECRET)
    result = await run(request(f"{server.url}/status/302", query={"k": {"env": "KEY"}}))
    assert result["headers"]["location"] == "/elsewhere?next=%2Fstatus%2F302%3Fk%3D[secret]"


def test_a_secret_is_masked_under_layers_of_escapes():
    for layers in product(
        [str, quote, quote_plus, html.escape, lambda text: json.dumps(text)[1:-1]], repeat=3
    ):
        text = SECRET
        for layer in layers:
            text = layer(text)
        assert masked(f"a {text} b", [SECRET]) == "a [secret] b"


@pytest.mark.parametrize("before", ["", "a", "ab"])
@pytest.mark.parametrize("encode", [b64encode, urlsafe_b64encode])
def test_a_secret_is_masked_anywhere_in_base64(before, encode):
    left, _, right = masked(quote(encode(f"{before}{SECRET}!!!".encode())), [SECRET]).partition("[secret]")
    assert len(left) <= 3
    assert right
