"""The model for a name, with the cheapest client that its provider takes."""

from __future__ import annotations

import os
import string
from typing import Any
from urllib.request import getproxies

import httpx2
from pydantic_ai.models import Model, create_async_httpx2_client, infer_model
from pydantic_ai.providers import infer_provider_class

from durable.agents.backends.responses import watch
from durable.agents.backends.transport import Transport

_ON_HTTPX = frozenset({"openai", "openai-chat", "openai-responses", "anthropic", "ollama", "openrouter"})
_CHAT_STREAMS = {
    # Or pydantic-ai takes a stream that just ends for a whole one.
    "openai_chat_streaming_requires_finish_reason": True,
    # Usage is that of the whole request, however many chunks carry it.
    "openai_chat_streaming_repeats_usage_totals": True,
}


def model_for(name: str) -> tuple[Model[Any], httpx2.AsyncClient | None]:
    """The client, if there is one, is the caller's to close."""
    if name.partition(":")[0] not in _ON_HTTPX:
        return _adjusted(infer_model(name)), None
    # With a transport of its own, a client would go past the proxy.
    has_proxy = bool(getproxies().keys() & {"http", "https", "all"})
    client = _client(has_proxy)

    def provider(kind: str) -> Any:
        make: Any = infer_provider_class(kind)
        return make(http_client=client)

    model = _adjusted(infer_model(name, provider))
    if not has_proxy and not name.startswith("anthropic:"):  # which would import the other SDK for nothing
        from durable.agents.backends.openai_streams import shorten

        shorten(getattr(model, "client", None), client)
    return model, client


def _client(has_proxy: bool) -> httpx2.AsyncClient:
    try:
        client = create_async_httpx2_client(transport=None if has_proxy else Transport())
    except OSError as error:
        if path := os.environ.get("SSL_CERT_FILE"):
            raise ValueError(
                f"no certificates can be read from SSL_CERT_FILE={path}: {error.strerror}"
            ) from None
        raise
    client.event_hooks["response"].append(watch)
    return client


def _adjusted(model: Any) -> Model[Any]:
    model.profile = {**model.profile, **_CHAT_STREAMS}
    client: Any = getattr(model, "client", None)
    if isinstance(key := getattr(client, "api_key", None), str):
        client.api_key = key = key.strip(string.whitespace + "\N{BOM}")  # as read from a file
        if not (key.isascii() and key.isprintable()):
            raise ValueError("its API key has a line break inside, or another character that cannot be sent")
    adjusted: Model[Any] = model
    return adjusted
