"""aiohttp beneath an SDK's client. HTTPX's own transport takes a third of a request's processor time.

The SDKs have such a transport too, but it reports a connection that broke as one that was never made,
and that decides whether a request is charged and how often it is tried.
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from io import BytesIO

import aiohttp
import httpx2
from yarl import URL

_IDLE_SECONDS = 5
_LARGE = 2**19
"""A larger body is sent in pieces."""
_FAULTS: dict[type[Exception], type[httpx2.TransportError]] = {
    aiohttp.ConnectionTimeoutError: httpx2.ConnectTimeout,
    aiohttp.ClientConnectorError: httpx2.ConnectError,
    aiohttp.InvalidURL: httpx2.ConnectError,
    aiohttp.NonHttpUrlClientError: httpx2.ConnectError,
    TimeoutError: httpx2.ReadTimeout,
    aiohttp.ClientError: httpx2.ReadError,
    aiohttp.http.HttpProcessingError: httpx2.RemoteProtocolError,
}
_KNOWN = tuple(_FAULTS)


def _translated(error: Exception) -> Exception:
    ours = next(ours for theirs, ours in _FAULTS.items() if isinstance(error, theirs))
    return ours(str(error) or type(error).__name__)


class Transport(httpx2.AsyncBaseTransport):
    def __init__(self) -> None:
        self._certificates = httpx2.create_ssl_context()
        self._session: aiohttp.ClientSession | None = None

    def _open(self) -> aiohttp.ClientSession:
        """Cookies, redirects and decoding stay the client's work, and the number of requests the gate's."""
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._certificates, limit=0, keepalive_timeout=_IDLE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            max_field_size=100_000,
        )

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        session = self._session = self._session or self._open()
        body = await request.aread()
        connect, write, read = map(request.extensions.get("timeout", {}).get, ("connect", "write", "read"))
        # A login in the URL is a header by now.
        url = request.url.copy_with(userinfo=b"") if request.url.userinfo else request.url
        try:
            # aiohttp has no timeout for writing.
            async with asyncio.timeout(write and read and write + read):
                response = await session.request(
                    request.method,
                    URL(str(url), encoded=True),
                    headers=request.headers.multi_items(),
                    data=BytesIO(body) if len(body) > _LARGE else body or None,
                    allow_redirects=False,
                    timeout=aiohttp.ClientTimeout(connect=connect, sock_read=read),
                )
        except _KNOWN as error:
            raise _translated(error) from error
        return httpx2.Response(response.status, headers=response.raw_headers, stream=_Body(response))

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            while data := await self._response.content.readany():
                yield data
        except _KNOWN as error:
            # aiohttp tells of a break before it hands over what came earlier, which may be a whole answer.
            with suppress(TimeoutError):
                if data := self._response.content._read_nowait(-1):
                    yield data
            raise _translated(error) from error

    async def aclose(self) -> None:
        self._response.release()
