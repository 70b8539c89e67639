"""Each of pydantic-ai's durable operations as a journaled call.

The parameters of the two bodies, but for `work`, are the key. Changing them makes every user pay again.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any, Literal

from pydantic_ai import durable_exec as units
from pydantic_ai.messages import UserPromptPart
from pydantic_ai.models import Model

from durable import Activity, activity, current_call, current_run, unguarded
from durable.agents.capability_keys import fingerprint, meaning
from durable.agents.capability_requests import OwnModel
from durable.agents.loop import headline
from durable.agents.repeats import Repeats
from durable.agents.secrets import public
from durable.agents.sending import WhenTheThrottleSays
from durable.api.fingerprint import Code
from durable.api.workflow import is_workflow

Work = Callable[[], Awaitable[Any]]
Operation = units.DurableOperation[Any, Any, Any]


@dataclass
class AgentRun:
    """One `Agent.run()`."""

    deps: str = ""
    handles_faults: bool = True
    requests: int = 0
    repeats: Repeats = field(default_factory=Repeats)


AGENT_RUN: ContextVar[AgentRun] = ContextVar("agent_run")
MODEL: ContextVar[Model] = ContextVar("model")
"""The one that the request being made is for."""


async def _request(prompt: str | None, model: str, request: str, work: Work) -> Any:
    return await work()


async def _step(arguments: object, setting: str, deps: str, work: Work) -> Any:
    return await work()


@lru_cache(maxsize=256)
def _requester(name: str, kind: str) -> Activity[..., Any]:
    return activity(name=name, kind=kind, version="1", ignore="work", retry=WhenTheThrottleSays())(_request)


@lru_cache(maxsize=1024)
def _stepper(name: str, tool: Callable[..., Any] | None) -> tuple[Activity[..., Any], bytes]:
    """A tool's calls are credited to the tool's code. Also gives the digest of what its closure holds."""
    step = activity(name=name, version="1", ignore="work")(_step)
    if tool is None:
        return step, b""
    with unguarded():
        code = step._body.code = Code(tool)
    return step, code.closure


def _function_of(tool: object) -> Callable[..., Any] | None:
    schema = getattr(getattr(tool, "call_func", None), "__self__", None)
    function: Any = getattr(schema, "function", None)
    return function if function.__hash__ else type(function).__call__


class Calls(units.DurableOperationBackend[dict[str, Any]]):
    def __init__(self, agent: str) -> None:
        self._agent = agent

    def bind(self, operation: Operation) -> Any:
        return _Bound(self._agent, operation)

    def config_for_tool(
        self, operation: Operation, *, tool: object | None, tool_name: str
    ) -> dict[str, Any] | Literal[False]:
        """An activity or a workflow records its own calls, so it is called from workflow code."""
        function = _function_of(tool)
        is_recorded = isinstance(function, Activity) or is_workflow(getattr(function, "__func__", function))
        return False if is_recorded else {}

    def registrations(self) -> Sequence[Callable[..., object]]:
        return ()

    def execution_attempt(self) -> int:
        return current_call().attempt


@dataclass
class _Bound:
    agent: str
    operation: Operation

    async def __call__(self, params: Any, *, config: object | None = None) -> Any:
        run = AGENT_RUN.get(None) or AgentRun()
        if isinstance(self.operation.operation_id, units.ModelRequestId | units.ModelCompactMessagesId):
            payload = await self._ask(params, run)
        else:
            payload = await self._do(params, run)
        return self.operation.result_codec.load(payload)

    async def _handle(self, params: Any) -> Any:
        with units.durable_unit_scope():
            return await self.operation.handler(params)

    async def _ask(self, params: Any, run: AgentRun) -> Any:
        model, needs_price = MODEL.get(), current_run().limits.usd is not None
        asked = getattr(params, "request_context", params)  # a compaction has it one level down
        settings = {**(model.settings or {}), **(asked.model_settings or {})}
        said = meaning(asked.messages)
        key = fingerprint(
            said, public(settings), asked.model_request_parameters, getattr(params, "instructions", None)
        )
        if run.handles_faults and asked is params:
            params = replace(params, model_settings={**(params.model_settings or {}), "max_retries": 0})

        async def work() -> Any:
            own = OwnModel(model, partial(self._handle, params), run.handles_faults)
            return self.operation.result_codec.dump(await own.result(repr(said), settings, needs_price))

        run.requests += 1
        is_first, prompt = run.requests == 1, _prompt_in(asked.messages)
        label = f"{self.agent}: {headline(prompt)}" if is_first else f"{self.agent} (turn {run.requests})"
        request = _requester(self.agent, "agent" if is_first else "turn").options(label=label)
        return await request(prompt if is_first else None, f"{model.system}:{model.model_name}", key, work)

    async def _do(self, params: Any, run: AgentRun) -> Any:
        async def work() -> Any:
            return self.operation.result_codec.dump(await self._handle(params))

        id, function, arguments = self.operation.operation_id, None, None
        name = units.JournalOperationNamer(self.agent).operation_name(id)
        if isinstance(params, units.ToolsetCallToolParams | units.DynamicToolsetCallToolParams):
            tool, arguments = getattr(params, "tool", None), meaning(params.tool_args)
            function, setting = _function_of(tool), [name]
            name = params.name if isinstance(id, units.ToolsetCallToolId) else f"{params.name} (validate)"
        elif isinstance(params, units.WorkspaceCallParams):
            setting = meaning([params.call, params.ref])
        else:
            setting = meaning(self.operation.cache_identity.project(params))
        step, closure = _stepper(name, function)
        return await step(arguments, fingerprint(setting, closure), run.deps, work)


def _prompt_in(messages: Sequence[Any]) -> str:
    """The latest, for people to read. The whole history is keyed by its digest."""
    for message in reversed(messages):
        for part in reversed(message.parts):
            if isinstance(part, UserPromptPart):
                pieces = [part.content] if isinstance(part.content, str) else part.content
                return "\n".join(piece for piece in pieces if isinstance(piece, str))
    return ""
