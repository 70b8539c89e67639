"""Whether an answer is whole. Only an ending that is known to mean so counts."""

from __future__ import annotations

from pydantic_ai.messages import FinishReason, ModelResponse

# pydantic-ai knows each format's own words, but compatible servers mix them and add more.
_MEANINGS: dict[str, FinishReason] = {
    **dict.fromkeys(
        ("stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete", "completed"), "stop"
    ),
    **dict.fromkeys(("tool_calls", "tool_call", "tool_use", "function_call"), "tool_call"),
    **dict.fromkeys(
        ("length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"),
        "length",
    ),
    **dict.fromkeys(("content_filter", "refusal", "safety", "sensitive"), "content_filter"),
}


def _word(response: ModelResponse) -> str:
    return str((response.provider_details or {}).get("finish_reason") or response.finish_reason or "")


def ending(response: ModelResponse) -> FinishReason | None:
    return response.finish_reason or _MEANINGS.get(_word(response).lower())


def bad_ending(response: ModelResponse) -> str:
    """The provider's word, if it gave one that means a fault or that nobody knows."""
    return _word(response) if ending(response) in (None, "error") else ""


def is_cut_off(response: ModelResponse) -> bool:
    return response.state != "complete" or ending(response) in (None, "error")
