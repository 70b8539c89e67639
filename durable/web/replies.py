"""JSON responses, and the errors that have a status of their own."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import msgspec
from starlette.responses import JSONResponse

from journal.codec.display import printable


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        return msgspec.json.encode(content)


class Refused(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> Json:
    if status == 503:
        headers = {"Retry-After": "10", **(headers or {})}
    return Json({"error": printable(message)}, status, headers)
