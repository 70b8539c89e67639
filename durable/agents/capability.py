"""`Durability`: the capability that journals a pydantic-ai Agent. `docs/pydantic-ai.md` is the manual."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from functools import cached_property, partial
from typing import Any, Self

from pydantic_ai import AgentRunResult, CallDeferred, RunContext
from pydantic_ai import durable_exec as units
from pydantic_ai.capabilities import WrapRunHandler
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.models import Model, ModelRequestContext, infer_model
from pydantic_ai.models.wrapper import WrapperModel

import durable
from durable.agents.capability_calls import AGENT_RUN, MODEL, AgentRun, Calls
from durable.agents.capability_keys import deps_fingerprint
from durable.agents.capability_private import disable_threads
from durable.api.context import CURRENT_CALL
from durable.api.scopes import NEAR
from durable.replay.passes import current_pass
from durable.replay.stacks import caller
from sandbox.guard.exemptions import trust

# Its loop stamps messages with times and ids. None of them reaches a key.
trust("pydantic_ai", "pydantic_graph")


class _Described(WrapperModel):
    """A model as workflow code sees it. It sends nothing, so there is nothing to open or close."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        pass


class Durability(units.BaseDurabilityCapability[Any]):
    """In a workflow, each model request and tool call of the Agent is recorded. Elsewhere it does nothing."""

    engine_spec = units.DurabilityEngineSpec(
        engine_name="durable",
        durable_unit_noun="activity",
        durable_unit_plural="activities",
        durable_container_noun="workflow",
        codec=units.JSON_CODEC,
        toolset_lifecycles={
            "function": "enter-outside-durable",
            "mcp": "enter-outside-durable",
            "dynamic": "enter-never",
        },
        unsupported_runtime_toolset_kinds=frozenset({"function", "mcp", "dynamic"}),
        thread_wakeable_loop=False,
        _records_unit_failures=True,
    )

    @property
    def in_durable_context(self) -> bool:
        return current_pass() is not None

    def get_durable_operation_backend(self) -> Calls:
        return Calls(self.name)

    def get_default_run_id(self) -> str | None:
        if not self.in_durable_context:
            return None
        NEAR.set(caller() or NEAR.get())  # the only hook that has the user's line on its stack
        return str(durable.uuid4())

    def get_default_conversation_id(self, run_id: str) -> str | None:
        return units.conversation_id_from_run_id(run_id) if self.in_durable_context else None

    def get_run_clock(self) -> Callable[[], datetime] | None:
        return durable.now if self.in_durable_context else None

    async def resolve_model_id(self, ctx: Any, *, model_id: str) -> Model | None:
        """Making a model's client takes longer than replaying an agent, so each is made once."""
        if model := await super().resolve_model_id(ctx, model_id=model_id):
            return model
        if self.in_durable_context:
            if model_id not in self._described:
                with durable.unguarded():  # its client reads the environment
                    self._described[model_id] = _Described(infer_model(model_id))
            return self._described[model_id]
        if call := CURRENT_CALL.get():
            return await call.shared((Model, model_id), lambda: infer_model(model_id))
        return None

    @cached_property
    def _described(self) -> dict[str, Model]:
        return {}

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        if not self.in_durable_context:
            return await handler()
        token = AGENT_RUN.set(AgentRun(deps_fingerprint(ctx.deps)))
        try:
            with disable_threads():
                return await super().wrap_run(ctx, handler=handler)
        finally:
            with suppress(ValueError):  # an abandoned coroutine is closed from another context
                AGENT_RUN.reset(token)

    async def wrap_tool_execute(self, ctx: RunContext[Any], *, call: ToolCallPart, **rest: Any) -> Any:
        use = partial(super().wrap_tool_execute, ctx, call=call, **rest)
        if self.in_durable_context and (run := AGENT_RUN.get(None)):
            return await run.repeats.use(call.tool_name, use, unless=(CallDeferred,))
        return await use()

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        if self.in_durable_context and ctx.root_capability:
            # A retry or a pause of ours would keep a fallback from ever being tried.
            has_own_plan = ctx.root_capability._handles_model_request_error(ctx, request_context)
            AGENT_RUN.get().handles_faults = not has_own_plan
        return await super().prepare_model_request(ctx, request_context)

    @asynccontextmanager
    async def _model_request_dispatch_scope(self, ctx: RunContext[Any], model: Model) -> AsyncIterator[None]:
        MODEL.set(model)
        yield
