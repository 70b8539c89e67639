"""Our plain data as pydantic-ai's, and back."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic_ai import messages as theirs
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition

from durable.agents.backends.endings import ending
from durable.agents.messages import Attachment, Message, Reply, Request, ToolCall

_ANSWER_TOOL = "final_result"


def parameters_of(request: Request, output_mode: Any) -> ModelRequestParameters:
    tools = [
        ToolDefinition(
            name=tool.name,
            description=tool.description or None,
            parameters_json_schema=json.loads(tool.parameters),
        )
        for tool in request.tools
    ]
    if request.schema is None:
        return ModelRequestParameters(function_tools=tools)
    answer_tool = ToolDefinition(
        name=_ANSWER_TOOL,
        description="Give the final answer, which ends the conversation.",
        parameters_json_schema=request.schema,
        kind="output",
    )
    return ModelRequestParameters(
        function_tools=tools,
        output_mode=output_mode,
        output_object=OutputObjectDefinition(request.schema, name="answer"),
        output_tools=[answer_tool],
        allow_text_output=output_mode != "tool",
    )


def messages_of(request: Request) -> list[theirs.ModelMessage]:
    made: list[theirs.ModelMessage] = []
    parts: list[theirs.ModelRequestPart] = [theirs.SystemPromptPart(request.system)] if request.system else []
    for message in request.messages:
        if message.role != "assistant":
            parts.append(_request_part(message))
            continue
        made += theirs.ModelRequest(parts), _response(message)
        parts = []
    return [*made, theirs.ModelRequest(parts)]


def _request_part(message: Message) -> theirs.ModelRequestPart:
    parts = [
        theirs.BinaryContent(part.data, media_type=part.media_type) if isinstance(part, Attachment) else part
        for part in message.content
    ]
    content = message.text if all(isinstance(part, str) for part in parts) else parts
    if call := message.answers:
        return theirs.ToolReturnPart(
            call.name, content, call.id, outcome="failed" if message.is_error else "success"
        )
    return theirs.UserPromptPart(content)


def _response(message: Message) -> theirs.ModelMessage:
    if message.state:
        with suppress(ValueError):  # of another back end, or of a version that this one cannot read
            return theirs.ModelMessagesTypeAdapter.validate_json(message.state)[0]
    parts: list[theirs.ModelResponsePart] = [theirs.TextPart(message.text)] if message.text else []
    parts += [theirs.ToolCallPart(call.name, call.arguments, call.id) for call in message.tool_calls]
    return theirs.ModelResponse(parts)


def reply_of(response: theirs.ModelResponse, request: Request) -> Reply:
    for part in response.parts:
        field = "args" if isinstance(part, theirs.ToolCallPart) else "content"
        if isinstance(value := getattr(part, field, None), str) and not value.isascii():
            setattr(part, field, _mended(value))
    text, end = response.text or "", ending(response)
    if end == "content_filter":
        return Reply(_mended(str((response.provider_details or {}).get("refusal") or text)), stop="refused")
    calls = [ToolCall(part.tool_call_id, part.tool_name, _arguments(part)) for part in response.tool_calls]
    answers = [call for call in calls if call.name == _ANSWER_TOOL] if request.schema else []
    # An answer that comes with tool calls was made without their results.
    calls = [call for call in calls if call not in answers]
    if answers and not calls:
        text = answers[0].arguments
    if end == "length":
        return Reply(text, stop="truncated")
    return Reply(text, tuple(calls), state="" if answers else _state(response))


def _mended(text: str) -> str:
    """A server that counts in UTF-16 may send the halves of a character in two chunks."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _arguments(part: theirs.ToolCallPart) -> str:
    return part.args if isinstance(part.args, str) and part.args else json.dumps(part.args or {})


def _state(response: theirs.ModelResponse) -> str:
    """Providers want their signed reasoning back with the tool calls that it led to."""
    parts: Sequence[Any] = response.parts
    is_plain = all(
        isinstance(part, (theirs.TextPart, theirs.ToolCallPart)) and not part.provider_details
        for part in parts
    )
    if is_plain:
        return ""
    # Without the provider's URL, which may hold a login.
    kept = theirs.ModelResponse(parts, model_name=response.model_name, provider_name=response.provider_name)
    return theirs.ModelMessagesTypeAdapter.dump_json([kept], exclude_none=True).decode()
