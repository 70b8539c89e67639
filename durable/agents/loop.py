"""`agent()`. The loop is workflow code: each turn of the model and each use of a tool is a call of its own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, TypedDict, TypeVar, Unpack, overload

import durable
from durable import UsageError, current_run
from durable.agents import turns
from durable.agents.backends import is_coder
from durable.agents.conversation import Conversation, digest_of, essence
from durable.agents.messages import Attachment, Backend, Content, Message, words
from durable.agents.schemas import Mismatch, schema_for
from durable.agents.secrets import public
from durable.agents.settings import check_settings
from durable.agents.tools import Tool, Toolbox
from durable.api.retry import check_number

T = TypeVar("T")

Prompt = str | Sequence[str | Attachment]

_LABEL_LENGTH = 60
_in_use: set[int] = set()


class Options(TypedDict, total=False):
    tools: Iterable[Tool]
    model: str | Backend | None
    system: str | None
    settings: Mapping[str, Any] | None
    conversation: Conversation | None
    label: str | None
    phase: str | None
    pure: bool
    max_turns: int
    schema_attempts: int
    timeout: float | None


@overload
async def agent(prompt: Prompt, *, schema: None = None, **options: Unpack[Options]) -> str: ...
@overload
async def agent(prompt: Prompt, *, schema: type[T], **options: Unpack[Options]) -> T: ...
@overload
async def agent(prompt: Prompt, *, schema: object, **options: Unpack[Options]) -> Any: ...
async def agent(
    prompt: Prompt,
    *,
    schema: object = None,
    tools: Iterable[Tool] = (),
    model: str | Backend | None = None,
    system: str | None = None,
    settings: Mapping[str, Any] | None = None,
    conversation: Conversation | None = None,
    label: str | None = None,
    phase: str | None = None,
    pure: bool = False,
    max_turns: int = 50,
    schema_attempts: int = 3,
    timeout: float | None = None,
) -> Any:
    """Ask a model, and give its text or an instance of `schema`. Anything less raises an `AgentError`.

    `timeout` is in seconds, for each request. See `docs/agents.md`.
    """
    model, needs_price = _resolve(model)
    question = Message("user", _content(prompt))
    check_number("max_turns", max_turns, whole=True)
    check_number("schema_attempts", schema_attempts, whole=True)
    if timeout is not None:
        check_number("timeout", timeout)
    _check_type("system", system, str)
    _check_type("settings", settings, Mapping)
    check_settings(model, settings or ())
    _check_type("conversation", conversation, Conversation)
    shape = None if schema in (None, str) else schema_for(schema)
    toolbox = Toolbox(tools)
    if is_coder(model) and pure:
        raise UsageError("a coding agent reads and may change files, so it cannot be pure")
    label = label or headline(question.text)
    is_kept = conversation is not None
    if conversation is None:
        conversation = Conversation()

    with ExitStack() as stack:
        stack.enter_context(_alone_in(conversation))
        for heading in phase, label if toolbox else None:
            if heading:
                stack.enter_context(durable.phase(heading))
        specs = await toolbox.open()
        system = words(system) if system else None
        job = turns.Job(
            model, system, shape, specs, dict(settings or {}), timeout, needs_price, conversation, [question]
        )
        answer, last_words = await _converse(job, toolbox, label, pure, max_turns, schema_attempts)
        if is_kept:
            conversation.extend(last_words)
        return answer


async def _converse(
    job: turns.Job, toolbox: Toolbox, label: str, pure: bool, max_turns: int, schema_attempts: int
) -> tuple[Any, list[Message]]:
    """The answer, and the messages that the conversation still lacks."""
    conversation, schema = job.conversation, job.schema
    setup = (
        job.system,
        job.model if isinstance(job.model, str) else f"custom:{job.model.name}",
        schema.text if schema else None,
        [(spec.name, spec.description, spec.parameters) for spec in job.tools],
        public(job.settings),
    )
    first = (turns.first_turn_of_coder if is_coder(job.model) else turns.first_turn).options(
        label=label, pure=pure
    )
    is_last = bool(schema) and schema_attempts == 1
    turn = await first(_as_given(job.new[0].content), *setup, conversation.digest, is_last, job)

    rounds = misses = 0
    setup_digest = ""
    while True:
        said = turns.as_message(turn)
        if said.tool_calls:
            if (rounds := rounds + 1) >= max_turns:
                conversation.extend(job.new)
                await turns.give_up.options(label=f"{label} (out of turns)")(max_turns)
            new = await toolbox.run(said.tool_calls)
        else:
            try:
                if "problem" in turn:
                    raise Mismatch(turn["problem"])
                # This fails only if a validator has been edited since the answer was recorded.
                answer = schema.read(said.text) if schema else said.text
            except Mismatch as problem:
                if (misses := misses + 1) >= schema_attempts:
                    raise turns.invalid(problem, said.text) from None
                correction = (
                    f"That answer does not fit the schema: {problem}\nAnswer again, with the fault put right."
                )
                new = [Message("user", (correction,))]
            else:
                return answer, [*job.new, said]

        # A conversation never ends on a tool call without its result, which no provider would take.
        conversation.extend([*job.new, said, *(new if said.tool_calls else ())])
        job = replace(job, new=() if said.tool_calls else new)
        setup_digest = setup_digest or digest_of(setup)
        later = turns.later_turn.options(label=f"{label} (turn {rounds + misses + 1})", pure=pure)
        is_last = bool(schema) and misses + 1 == schema_attempts
        turn = await later(
            [essence(each) for each in job.new], setup_digest + conversation.digest, is_last, job
        )


def _resolve(model: str | Backend | None) -> tuple[str | Backend, bool]:
    try:
        run = current_run()
    except RuntimeError:
        raise RuntimeError(
            "agent() works only in workflow code, where its calls are recorded and held to the run's limits. "
            "Call it from a workflow, not from an activity. A tool that calls it needs @workflow."
        ) from None
    if not (model := model or run.model):
        raise UsageError(
            "no model is set. Pass --model NAME or model=NAME, or set DURABLE_MODEL. "
            "A name looks like 'openai:gpt-6.1-sol'; 'test' answers offline."
        )
    if not isinstance(model, str) and not (hasattr(model, "respond") and hasattr(model, "name")):
        raise TypeError(
            f"model must be a name, or a back end with `name` and `respond`, not a {type(model).__name__}"
        )
    return model, run.limits.usd is not None


def _content(prompt: Prompt) -> Content:
    parts: Sequence[Any] = prompt if isinstance(prompt, (list, tuple)) else [prompt]
    for part in parts:
        if not isinstance(part, (str, Attachment)):
            raise TypeError(
                f"a prompt is a string, or a list of strings and Attachments, not a {type(part).__name__}"
            )
    if not any(not isinstance(part, str) or part.strip() for part in parts):
        raise ValueError("the prompt is empty")
    return tuple(words(part) if isinstance(part, str) else part for part in parts if part != "")


def _as_given(content: Content) -> object:
    """A file is keyed by its digest: the activity that read it has stored it already."""
    parts = [part if isinstance(part, str) else (part.media_type, digest_of(part.data)) for part in content]
    return parts[0] if len(parts) == 1 else parts


def _check_type(name: str, value: object, kind: type) -> None:
    if value is not None and not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__}, not a {type(value).__name__}")


def headline(text: str) -> str:
    line = " ".join(text[: 4 * _LABEL_LENGTH].split()) or "agent"
    return line if len(line) <= _LABEL_LENGTH else f"{line[: _LABEL_LENGTH - 3]}..."


@contextmanager
def _alone_in(conversation: Conversation) -> Iterator[None]:
    if id(conversation) in _in_use:
        raise UsageError("two agents are in one conversation at once. Give each `conversation.copy()`.")
    _in_use.add(id(conversation))
    try:
        yield
    finally:
        _in_use.remove(id(conversation))
