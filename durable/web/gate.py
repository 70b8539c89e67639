"""What every request passes before any route sees it: Host, Origin, token and size."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from durable.web.replies import refusal
from durable.web.tokens import Token, holder_of

MAX_BODY = 2 * 2**20
LOOPBACK = "localhost", "127.0.0.1", "::1"
POLICY = (
    "default-src 'none'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'"
)
"""The page adds its own scripts and styles to it."""

_TOO_LARGE = f"a request may have {MAX_BODY // 2**20} MB"
_HEADERS = {
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Gate:
    def __init__(self, app: ASGIApp, tokens: Sequence[Token], hosts: Collection[str]) -> None:
        self._app = app
        self._tokens = tokens
        self._hosts = {host.lower().strip("[]") for host in (*LOOPBACK, *hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        # Routes match the path as it was sent, so that a run's id may hold a slash.
        scope["path"] = scope["raw_path"].decode("latin-1")
        is_static = scope["path"].startswith("/static/")
        received = 0

        async def counting() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > MAX_BODY:
                raise HTTPException(413, _TOO_LARGE)
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                is_kept = is_static and message["status"] == 200
                caching = {"Cache-Control": "max-age=31536000, immutable" if is_kept else "no-store"}
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS | caching)
                headers.setdefault("Content-Security-Policy", POLICY)
            await send(message)

        refused = self._refusal(Request(scope), is_static or scope["path"] == "/")
        await (refused or self._app)(scope, counting, with_headers)

    def _refusal(self, request: Request, is_page: bool) -> ASGIApp | None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        if _name_in(host) not in self._hosts:
            return refusal(
                403, "this server does not go by that host name. Its operator can add --allow-host."
            )
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return refusal(403, "a page of another site may not use this server")
        if is_page:  # the console's own files, which are the same for every journal
            return None
        if (token := self._token(request)) is None:
            message = "this needs a token. Open the link that `durable ui` printed."
            return refusal(401, message, {"WWW-Authenticate": "Bearer"})
        request.state.token = token
        return refusal(413, _TOO_LARGE) if int(request.headers.get("content-length", 0)) > MAX_BODY else None

    def _token(self, request: Request) -> Token | None:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return holder_of(secret.strip(), self._tokens)
        # Some senders of webhooks can set no header. URLs get logged, so no other kind of token works in one.
        for_hooks = (token for token in self._tokens if token.access == "hooks")
        return holder_of(request.query_params.get("token", ""), for_hooks)


def _name_in(host: str) -> str | None:
    try:
        return None if "@" in host else urlsplit(f"//{host}").hostname
    except ValueError:
        return None
