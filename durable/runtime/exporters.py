"""Setting OpenTelemetry up from its standard variables, for the CLI."""

from __future__ import annotations

import os
import sys
from importlib.metadata import entry_points
from typing import Any

from durable.api.output import emit
from journal.extras import needs_extra


def set_up() -> None:
    """A run matters more than its traces, so trouble is only a warning."""
    try:
        _set_up()
    except ImportError as error:
        emit("warning", needs_extra("tracing", "otel", error), {})
    except Exception as error:
        emit(
            "warning", "the OTEL_ variables cannot be followed, so there are no traces", {"error": str(error)}
        )


def _set_up() -> None:
    names = {name.strip() for name in (os.environ.get("OTEL_TRACES_EXPORTER") or "otlp").split(",")}
    if not (names := names - {"", "none"}):
        return
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    exporters = list(map(_exporter, sorted(names)))
    provider = TracerProvider()
    for exporter in exporters:
        provider.add_span_processor(BatchSpanProcessor(exporter))
    trace.set_tracer_provider(provider)


def _exporter(name: str) -> Any:
    if name == "otlp":
        variables = "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"
        protocol = next(filter(None, map(os.environ.get, variables)), "")
        name = "otlp_proto_grpc" if protocol == "grpc" else "otlp_proto_http"
    for found in entry_points(group="opentelemetry_traces_exporter", name=name):
        return found.load()(out=sys.stderr) if name == "console" else found.load()()  # stdout is the result's
    raise LookupError(f"no exporter named {name!r} is installed")
