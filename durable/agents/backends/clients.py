"""The model for a name, with the cheapest client that its provider takes."""

from __future__ import annotations

from typing import Any
from urllib.request import getproxies

import httpx2
from pydantic_ai.models import Model, create_async_httpx2_client, infer_model
from pydantic_ai.providers import infer_provider_class

from durable.agents.backends.transport import Transport

_ON_HTTPX = frozenset({"openai", "openai-chat", "openai-responses", "anthropic", "ollama", "openrouter"})


def model_for(name: str) -> tuple[Model[Any], httpx2.AsyncClient | None]:
    """The client, if there is one, is the caller's to close."""
    # With a transport of its own, a client would go past the proxy.
    if name.partition(":")[0] not in _ON_HTTPX or getproxies().keys() & {"http", "https", "all"}:
        return infer_model(name), None
    client = create_async_httpx2_client(transport=Transport())

    def provider(kind: str) -> Any:
        make: Any = infer_provider_class(kind)
        return make(http_client=client)

    model = infer_model(name, provider)
    if not name.startswith("anthropic:"):  # which would import the other SDK for nothing
        from durable.agents.backends.openai_streams import shorten

        shorten(getattr(model, "client", None), client)
    return model, client
