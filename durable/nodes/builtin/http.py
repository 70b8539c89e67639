from __future__ import annotations

import asyncio
import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta, Struct

from durable import current_call
from durable.nodes import Job, Node, NodeFailed, Secret, Url
from durable.nodes.extras import library
from durable.nodes.masking import masked

if TYPE_CHECKING:
    import httpx

Value = str | int | float | bool | Secret

MAX_BODY = 16 * 2**20
_CODINGS = re.compile(r"\b(?:gzip|deflate|br|zstd)\b")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class RequestConfig(Struct):
    url: Url
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"] = "GET"
    headers: dict[str, Value] = {}
    query: dict[str, Value] = {}
    json: Any = None
    form: dict[str, Value] | None = None
    timeout: Annotated[float, Meta(gt=0)] = 30.0
    ignore_failure: bool = False


class Response(Struct):
    status: int | None
    headers: dict[str, str]
    body: Any
    error: str | None = None


class Request(Node[RequestConfig, Response]):
    """Send an HTTP request."""

    type, title, group, version = "request", "HTTP request", "Data", "1"

    async def run(self, config: RequestConfig, job: Job) -> Response:
        exchange, error = _Exchange(config), None
        client = await current_call().shared(
            _client, _client
        )  # making it is slow, and no part of the timeout
        try:
            async with asyncio.timeout(config.timeout):
                response = await exchange.send(client)
        except TimeoutError:
            error = TimeoutError(f"{exchange.title} took more than {config.timeout:g} s")
        except library("httpx").HTTPError as trouble:
            # Not chained, since its text and the request that it holds may have a secret.
            failure = exchange.hidden(f"{exchange.title}: {type(trouble).__name__}: {trouble}")
            error = ConnectionError(failure)  # type: ignore[assignment]
        if error:
            if not config.ignore_failure:
                raise error
            return Response(None, {}, None, str(error))
        if response.error and not config.ignore_failure:
            details = {"status": response.status, "body": response.body}
            raise NodeFailed(f"{response.error}: {str(response.body)[:500]}", details)
        return response

    @classmethod
    def check(cls, config: Mapping[str, Any], branches: Collection[str]) -> Iterator[str]:
        if config.get("json") is not None and config.get("form") is not None:
            yield "it takes `json` or `form`, not both"


def _client() -> httpx.AsyncClient:
    from http.cookiejar import CookieJar, DefaultCookiePolicy

    # All runs share it, so it keeps no cookie.
    jar, module = CookieJar(DefaultCookiePolicy(allowed_domains=[])), library("httpx")
    return module.AsyncClient(cookies=jar, timeout=None, headers={"Accept-Encoding": "gzip, deflate"})  # type: ignore[no-any-return]


class _Exchange:
    def __init__(self, config: RequestConfig) -> None:
        self.title = f"{config.method} {config.url}"
        self._config = config
        self._secrets: set[str] = set()

    def _texts(self, values: Mapping[str, Value]) -> dict[str, str]:
        return {name: self._text(value) for name, value in values.items()}

    def _text(self, value: Value) -> str:
        if not isinstance(value, Secret):
            return value if isinstance(value, str) else json.dumps(value)
        self._secrets.add(secret := value.read())
        return value.prefix + secret

    def hidden(self, text: str) -> str:
        """A server may say a secret back."""
        return masked(text, self._secrets)

    async def _content(self, response: httpx.Response) -> bytearray:
        # httpx unpacks each piece whole. One round of gzip makes it a thousand times larger; others have no bound.
        codings = _CODINGS.findall(response.headers.get("content-encoding", "").lower())
        if codings not in ([], ["gzip"], ["deflate"]):
            raise ValueError(
                f"the response to {self.title} may be compressed only once, with gzip or deflate"
            )
        content = bytearray()
        async for chunk in response.aiter_bytes():
            content += chunk
            if len(content) > MAX_BODY:
                raise ValueError(f"the response to {self.title} is over {MAX_BODY // 2**20} MB")
        return content

    async def send(self, client: httpx.AsyncClient) -> Response:
        config, headers = self._config, self._texts(self._config.headers)
        if config.method in ("POST", "PATCH") and "idempotency-key" not in map(str.lower, headers):
            headers["Idempotency-Key"] = current_call().idempotency_key  # a crash or a retry sends it again
        for name, value in headers.items():
            if _CONTROL.search(value):
                raise ValueError(f"the value of the header {name!r} has a line break or a control character")
        url = library("httpx").URL(config.url)
        async with client.stream(
            config.method,
            url.copy_merge_params(self._texts(config.query)) if config.query else url,
            headers={name.encode(): value.strip().encode() for name, value in headers.items()},
            json=config.json,
            data=config.form and self._texts(config.form),
        ) as response:
            content = await self._content(response)
        body: Any = self.hidden(content.decode(response.encoding or "utf-8", "replace"))
        if "json" in response.headers.get("content-type", "").lower():
            with suppress(ValueError, RecursionError):
                body = json.loads(body.removeprefix("\N{BYTE ORDER MARK}"))
        error = f"{self.title} gave {response.status_code}" if response.is_error else None
        shown = {name: self.hidden(value) for name, value in response.headers.items()}
        return Response(response.status_code, shown, body, error)
