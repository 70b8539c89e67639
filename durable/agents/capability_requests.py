"""The request of a user's own Agent, sent on the terms of `agent()`: throttled, priced, and with no key in an error."""

from __future__ import annotations

import traceback
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from pydantic_ai.exceptions import ModelAPIError
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model

from durable.agents.backends.endings import bad_ending
from durable.agents.backends.prices import tariff
from durable.agents.backends.providers import Provider
from durable.agents.backends.translation import reply_of
from durable.agents.errors import ProviderError
from durable.agents.messages import Message, Reply, Request
from durable.agents.secrets import scrub
from durable.agents.sending import send
from durable.agents.turns import require_whole


class OwnModel(Provider):
    """One request as a back end. What it sends is the Agent's business, so `Request` only measures it."""

    def __init__(self, model: Model, request: Callable[[], Awaitable[Any]], handles_faults: bool) -> None:
        self.model = model
        self.name = f"{model.system}:{model.model_name}"
        self._tariff = tariff(model.model_name, model.system, model.base_url)
        self.priced = self._tariff.is_known
        self._request = request
        self._handles_faults = handles_faults
        self._result: Any = None
        self._error: Exception | None = None

    async def result(self, prompt: str, settings: Mapping[str, Any], needs_price: bool) -> Any:
        request = Request((Message("user", (prompt,)),), None, None, (), settings)
        require_whole(await send(self, request, None, needs_price))
        if self._error is None:
            return self._result
        told = "".join(traceback.format_exception(self._error))
        if scrub(told, settings) == told:
            raise self._error
        message = scrub(str(self._error), settings)
        if isinstance(self._error, ModelAPIError):
            raise ModelAPIError(self.model.model_name, message)
        raise ProviderError(f"{type(self._error).__name__}: {message}")

    async def respond(self, request: Request) -> Reply:
        try:
            with self._input_in_advance(request):
                self._result = await self._request()
        except Exception as error:
            if isinstance(error, ModelAPIError) and self._handles_faults:
                raise self._classified(error, request) from None
            self._error = error  # the Agent's hooks go by its class, which `send` would not keep
            return Reply("")
        response: ModelResponse = getattr(self._result, "response", self._result)
        if not self.priced and response.model_name:  # one of several models has answered
            self._tariff = tariff(response.model_name, response.provider_name or "", response.provider_url)
        self._charge(response, request, reply := reply_of(response, request))
        if self._handles_faults and response.state == "complete" and bad_ending(response):
            raise self._broken_off(response)
        return reply
