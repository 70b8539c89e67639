"""Every provider that pydantic-ai knows, by its names for them."""

from __future__ import annotations

import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from typing import Any

import anyio.to_thread
import httpx2
from pydantic_ai import exceptions as faults
from pydantic_ai.direct import model_request_stream
from pydantic_ai.messages import ModelResponse, PartDeltaEvent, PartStartEvent
from pydantic_ai.models import StreamedResponse
from pydantic_ai.usage import RequestUsage

from durable import PauseRun, Usage, current_call
from durable.agents.backends.clients import model_for
from durable.agents.backends.endings import bad_ending, is_cut_off
from durable.agents.backends.prices import Tariff
from durable.agents.backends.responses import NotTheApi
from durable.agents.backends.stagger import Stagger
from durable.agents.backends.translation import messages_of, parameters_of, reply_of
from durable.agents.backends.usage import Advance, estimate
from durable.agents.errors import EmptyAnswer, ProviderError, RateLimited, Unavailable, Unreachable
from durable.agents.messages import Reply, Request
from durable.agents.secrets import scrub

_SHOWN = 200


class Provider:
    def __init__(self, name: str) -> None:
        self.name = name
        self.model, self.http = model_for(name)
        self._tariff = Tariff(self.model.model_name, self.model.system, self.model.base_url)
        self.priced = self._tariff.is_known
        self._stagger = Stagger()
        self._no_retries = {"max_retries": 0}
        client: Any = getattr(self.model, "client", None)
        if isinstance(getattr(client, "max_retries", None), int):
            # As a setting it makes a copy of the client for each request, which costs a millisecond.
            client.max_retries, self._no_retries = 0, {}

    async def respond(self, request: Request) -> Reply:
        settings: Any = {name: value for name, value in request.settings.items() if name != "max_retries"}
        settings |= self._no_retries
        parameters = parameters_of(request, settings.pop("output_mode", None) or self._output_mode(request))
        try:
            async with self._stagger.request():
                with self._input_in_advance(request) as advance:
                    async with model_request_stream(
                        self.model,
                        messages_of(request),
                        model_settings=settings,
                        model_request_parameters=parameters,
                    ) as stream:
                        try:
                            await _show(stream)
                        finally:  # half an answer is billed too
                            response = stream.get()
                            reply = reply_of(response, request)
                            advance.take_back()
                            self._charge(response, request, reply)
        except (faults.ModelAPIError, NotTheApi) as error:
            raise self._classified(error, request) from None
        if is_cut_off(response):
            raise self._broken_off(response)
        return reply

    def _broken_off(self, response: ModelResponse) -> Unavailable:
        how = f"with the finish reason {word!r}" if (word := bad_ending(response)) else "before its end"
        return Unavailable(f"{self.name}: the answer broke off {how}")

    @contextmanager
    def _input_in_advance(self, request: Request) -> Iterator[Advance]:
        """A provider may bill a request whose answer we never see."""
        advance, (sent, _) = Advance(), estimate(request, Reply())
        advance.set(Usage(sent, 0, self._tariff.usd(RequestUsage(input_tokens=sent))))
        try:
            yield advance
        except Exception as error:
            if not _may_be_billed(error):
                advance.take_back()
            raise
        advance.take_back()

    def _output_mode(self, request: Request) -> str:
        # Many servers of OpenAI's format can hold an answer to a schema but cannot force a tool call.
        is_native = self.model.system == "openai" and self.model.profile.get("supports_json_schema_output")
        return "native" if is_native and not request.tools else "auto"

    def _charge(self, response: ModelResponse, request: Request, reply: Reply) -> None:
        usage = response.usage
        if not usage.input_tokens and not usage.output_tokens:
            usage.input_tokens, usage.output_tokens = estimate(request, reply)
        current_call().charge(Usage(usage.input_tokens, usage.output_tokens, self._tariff.usd(usage)))

    def _classified(self, error: Exception, request: Request) -> Exception:
        def brief(cause: BaseException, length: int) -> str:
            return scrub(str(cause), request.settings)[:length]  # half a key would no longer be found

        if stranger := _cause(error, NotTheApi):
            return PauseRun(
                f"{self.name}: check the base URL. {self.model.base_url} sent {brief(stranger, 400)}"
            )
        status = getattr(error, "status_code", 0)
        told = f"{self.name}: {brief(error, 1000)}"
        if isinstance(error, faults.ModelQuotaExceededError) or status == 402:
            return PauseRun(f"the quota is spent. Resume when there is more. {told}")
        if isinstance(error, faults.ModelAuthenticationError) or status == 401:
            return PauseRun(f"the API key was refused. Resume with a valid one. {told}")
        if isinstance(error, faults.ModelNotFoundError) or status == 404:
            return PauseRun(f"the provider has no such model. Check the name and the base URL. {told}")
        if isinstance(error, faults.ModelRateLimitError) or status == 429:
            return RateLimited(told, _retry_after(error))
        if isinstance(error, faults.ModelEmptyResponseError):
            return EmptyAnswer(told)
        if isinstance(error, faults.ModelRequestRejectedError) or (
            400 <= status < 500 and status not in (408, 409)
        ):
            return ProviderError(told)
        if isinstance(error, faults.ModelConnectionError) and error.phase == "connect":
            why = brief(_cause(error, ssl.SSLError) or _cause(error, httpx2.TransportError) or error, 400)
            if _cause(error, ssl.SSLCertVerificationError):
                why += ". To trust a private authority, set SSL_CERT_FILE to its certificate."
            return Unreachable(f"{self.name}: cannot connect to {self.model.base_url}: {why or 'no answer'}")
        return Unavailable(told, _retry_after(error))


def _cause(error: BaseException | None, kind: type[Exception]) -> BaseException | None:
    """The SDKs wrap whatever is raised beneath them."""
    while error and not isinstance(error, kind):
        error = error.__cause__ or error.__context__
    return error


def _may_be_billed(error: BaseException) -> bool:
    if _cause(error, NotTheApi):
        return False
    if isinstance(error, faults.ModelConnectionError):
        return error.phase not in ("pool", "connect")
    return isinstance(error, TimeoutError | faults.ModelRequestTimeout)


def _retry_after(error: Any) -> float | None:
    with suppress(
        KeyError, TypeError, ValueError
    ):  # pydantic-ai reads whole seconds and dates, but not "0.5"
        return error.retry_after or max(0.0, float(getattr(error, "headers", {})["retry-after"]))
    return None


async def _show(stream: StreamedResponse) -> None:
    progress, tail = current_call().progress, ""
    async for event in stream:
        if isinstance(event, PartStartEvent):
            piece = getattr(event.part, "content", None) or getattr(event.part, "tool_name", None)
        elif isinstance(event, PartDeltaEvent):
            piece = getattr(event.delta, "content_delta", None) or getattr(event.delta, "args_delta", None)
        else:
            continue
        if isinstance(piece, str):
            progress(tail := (tail + piece)[-_SHOWN:])


@asynccontextmanager
async def connect(name: str) -> AsyncIterator[Provider]:
    try:
        # It imports the provider's SDK and loads certificates and prices.
        provider = await anyio.to_thread.run_sync(Provider, name, abandon_on_cancel=True)
    except (faults.UserError, ImportError, ValueError) as error:
        # The rest is advice for callers of pydantic-ai.
        reason = str(error).partition("\n")[0].partition(" or pass it via ")[0]
        raise PauseRun(f"the model {name} cannot be used: {reason}") from None
    async with provider.model, provider.http or nullcontext():
        yield provider
