import re
from urllib.parse import urlsplit

import httpx
import pytest

from durable.replay.errors import UsageError
from durable.web.gate import MAX_BODY
from durable.web.tokens import read_tokens
from tests.web.support import TOKENS


def routes(server):
    described = server.get("/openapi.json")["paths"]
    found = [
        (method.upper(), re.sub(r"\{\w+\}", "1", path.replace("{verdict}", "approve")).removeprefix("/api"))
        for path, methods in described.items()
        for method in methods
    ]
    assert len(found) > 20
    return found


@pytest.mark.parametrize(
    "header", [None, "Bearer", "Bearer wrong-0123456789abcdef", f"Basic {TOKENS['olga'][1]}"]
)
def test_no_route_answers_without_a_token(server, header):
    for method, path in [*routes(server), ("GET", "/openapi.json"), ("GET", "/nothing")]:
        response = server.request(method, path, None, {"Authorization": header} if header else {})
        assert (path, response.status_code, list(response.json())) == (path, 401, ["error"])


@pytest.mark.parametrize(
    ("who", "allowed"),
    [("viewer", "GET "), ("alice", "GET |POST /runs/1/questions/"), ("shop", "POST /(hooks|completions)/")],
)
def test_a_token_reaches_only_the_routes_of_its_access(server, who, allowed):
    for method, path in routes(server):
        is_refused = server.request(method, path, who, json={}).status_code == 403
        assert is_refused != bool(re.match(allowed, f"{method} {path}")), (method, path)


def test_the_defaults_in_the_code_are_shown_only_with_write_access(server):
    def inputs(who):
        return {
            each["name"]: each["input"]
            for each in server.request("GET", "/workflows", who).json()["workflows"]
        }

    assert inputs("olga")["echo"]["properties"]["number"] == {"type": "integer", "default": 1}
    assert not any(inputs("viewer").values())


def test_only_a_token_for_hooks_works_in_a_url(server):
    def status(who):
        return server.request("POST", "/hooks/unknown", None, params={"token": TOKENS[who][1]}).status_code

    assert (status("shop"), status("olga")) == (404, 401)


@pytest.mark.parametrize(
    "headers",
    [{"Host": "other.example"}, {"Host": "["}, {"Origin": "http://localhost:1"}, {"Origin": "null"}],
)
def test_another_host_or_origin_is_refused_even_with_a_token(server, headers):
    assert server.request("GET", "/runs", headers=headers).status_code == 403
    assert server.client.get("/", headers=headers).status_code == 403


def test_the_page_has_a_strict_content_policy_and_no_data(server):
    page = server.client.get("/", headers={"Origin": server.url.rstrip("/")})
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert page.status_code == 200 and str(server.project.folder) not in page.text
    folder = re.search(r"static/\w+", page.text)[0]
    assert server.client.get(f"/{folder}/%2e%2e/tokens.py").status_code == 404


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_large_body_is_refused(server, is_chunked):
    body = b'{"text": "' + b"x" * MAX_BODY + b'"}'
    headers = {"Content-Type": "application/json"}
    response = server.request(
        "POST", "/hooks/echo", headers=headers, content=iter([body]) if is_chunked else body
    )
    assert (response.status_code, response.json()) == (413, {"error": "a request may have 2 MB"})


def test_the_link_has_a_new_token_on_loopback_which_can_be_read_only(project):
    process = project.spawn("-m", "durable", "ui", "--port=0", "--read-only", "--as=guest")
    link = urlsplit(process.stdout.readline().strip())
    headers = {"Authorization": f"Bearer {link.fragment.removeprefix('token=')}"}
    session = httpx.get(f"http://{link.netloc}/api/session", headers=headers, trust_env=False).json()
    assert (link.hostname, session["name"], session["allows"]) == ("127.0.0.1", "guest", ["read"])


def test_a_port_in_use_is_one_clear_error(project, server):
    done = project.durable("ui", f"--port={urlsplit(server.url).port}", code=2)
    assert "Address already in use. Try another --port" in done.stderr


def test_a_file_of_tokens_may_have_a_bom_and_crlf_and_gives_the_least_access(tmp_path):
    (path := tmp_path / "t.toml").write_bytes(b'\xef\xbb\xbf[ann]\r\ntoken = "0123456789abcdef"\r\n')
    assert [(token.name, token.access) for token in read_tokens(path)] == [("ann", "read")]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "has no token"),
        ('[a]\ntoken = "short"', "at least 16"),
        ('[a]\ntoken = "0123456789abcdef"\nacess = "write"', "unknown field `acess`"),
        ('[a]\ntoken = "0123456789abcdef"\n[b]\ntoken = "0123456789abcdef"', "the same token"),
        ("[a", "not valid TOML"),
        pytest.param("a=" + "[" * 5000, "not valid TOML", id="deep"),
        pytest.param("a=" + "9" * 5000, "not valid TOML", id="long"),
    ],
)
def test_a_bad_file_of_tokens_is_refused(tmp_path, text, said):
    (path := tmp_path / "t.toml").write_text(text)
    with pytest.raises(UsageError, match=said):
        read_tokens(path)
