"""Opening a stream in OpenAI's format. pydantic-ai makes the body, and the SDK reads the answer.

The SDK's own `create` walks every message against its types and builds the address and the headers anew,
which takes half a millisecond, and more with each message of a conversation.
"""

from __future__ import annotations

import json
from typing import Any, cast

import httpx2
import openai
from openai.types.chat import ChatCompletionChunk
from openai.types.responses import ResponseStreamEvent

from durable.agents.backends.chunks import Joined

_ABSENT = openai.Omit, openai.NotGiven


def shorten(client: Any, http: httpx2.AsyncClient) -> None:
    if type(client) is openai.AsyncOpenAI and client.api_key and not client.default_query:
        chat: Any = client.chat.completions
        responses: Any = client.responses
        chat.create = _Opener(client, http, "chat/completions", ChatCompletionChunk, chat.create)
        responses.create = _Opener(client, http, "responses", ResponseStreamEvent, responses.create)


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if not isinstance(value, _ABSENT)}


class _Opener:
    def __init__(self, client: Any, http: httpx2.AsyncClient, path: str, event: Any, create: Any) -> None:
        self._client, self._http, self._event, self._create = client, http, event, create
        self._url = client.base_url.join(path)
        self._latest: tuple[object, httpx2.Headers] | None = None

    async def __call__(self, **arguments: Any) -> Any:
        body = _given(arguments)
        extra_headers = body.pop("extra_headers", None) or {}
        timeout = httpx2.Timeout(body.pop("timeout", self._client.timeout))
        extra_body = body.pop("extra_body", None) or {}
        try:
            content = json.dumps(
                body | extra_body, ensure_ascii=False, separators=(",", ":"), allow_nan=False
            )
        except TypeError:  # a setting holds an object that only the SDK can write
            return await self._create(**arguments)
        if body.get("stream") is not True or body.get("extra_query"):
            return await self._create(**arguments)
        request = httpx2.Request(
            "POST",
            self._url,
            headers=self._headers(extra_headers),
            content=content.encode(),
            extensions={"timeout": timeout.as_dict()},
        )
        try:
            response = await self._http.send(request, stream=True)
        except httpx2.TimeoutException as error:
            raise openai.APITimeoutError(request) from error
        except httpx2.RequestError as error:
            raise openai.APIConnectionError(request=request) from error
        if not response.is_success:
            raise await _refusal(response)
        if self._event is ChatCompletionChunk and "content-encoding" not in response.headers:
            response.stream = Joined(cast(httpx2.AsyncByteStream, response.stream))
        return openai.AsyncStream(cast_to=self._event, response=response, client=self._client)

    def _headers(self, extra: dict[str, Any]) -> httpx2.Headers:
        if self._latest is None or self._latest[0] != extra:
            key = {"Authorization": f"Bearer {self._client.api_key}"}
            layers = self._http.headers, key, self._client.default_headers, extra
            merged = {name.lower(): value for layer in layers for name, value in layer.items()}
            self._latest = dict(extra), httpx2.Headers(_given(merged))
        return self._latest[1]


async def _refusal(response: httpx2.Response) -> openai.APIStatusError:
    try:
        await response.aread()
    finally:
        await response.aclose()
    try:
        body = response.json()
    except ValueError:
        body = response.text.strip()
    error = body.get("error", body) if isinstance(body, dict) else body
    told = error.get("message") if isinstance(error, dict) else error
    return openai.APIStatusError(
        f"Error code: {response.status_code} - {told}", response=response, body=error
    )
